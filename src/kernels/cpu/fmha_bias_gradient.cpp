// A task owns some columns of DBIAS, and computes the gradients of all the scores that add to them once more.
// So every sum has one order, and only a tile of sums is ever held in fp32.
#include <algorithm>
#include <numeric>

#include "kernels/cpu/fmha_score_gradients.hpp"
#include "kernels/cpu/fmha_stage.hpp"
#include "kernels/cpu/matmul.hpp"
#include "kernels/cpu/row_io.hpp"

namespace ck::cpu {
namespace {

constexpr int strip_rows = 8 * register_rows;
constexpr int tile_rows = 8 * strip_rows;  // they share the cost of loading the keys
constexpr int tile_keys = 8 * line_floats;

// One axis of DBIAS.
struct Axis {
  int64_t stride;
  int length;  // of the scores

  [[nodiscard]] bool is_summed() const { return stride == 0; }
  [[nodiscard]] Range stored() const { return {0, is_summed() ? 1 : length}; }
  [[nodiscard]] Range terms_of(Range sums) const { return is_summed() ? Range{0, length} : sums; }
};

class BiasGradientWorker {
 public:
  static Workload workload(const fmha::Problem& problem, Packing /*packing*/) {
    const auto size = [&](int axis) {
      return static_cast<int>(problem.tensors[CK_FMHA_DBIAS].desc.shape[axis]);
    };
    return {size(0), size(1), size(2) == 0 ? 0 : size(3), tile_keys, tile_keys, effort(problem)};
  }

  BiasGradientWorker(const Job& job, const TaskGrid& grid, Scratch& scratch)
      : job_(job),
        sequence_(job),
        batches_{job.features.dbias.batch_stride, job.shape.batch},
        heads_{job.features.dbias.head_stride, job.shape.heads_q},
        queries_{job.features.dbias.query_stride, job.shape.seqlen_q},
        keys_{job.features.dbias.key_stride, job.shape.seqlen_k},
        gradients_(sequence_, std::min(job.shape.seqlen_q, strip_rows),
                   std::min(job.shape.seqlen_k, tile_keys), scratch),
        sums_(scratch.take_matrix(std::clamp(job.shape.seqlen_q, 1, tile_rows), grid.block_length())) {}

  void operator()(const Task& task) {
    const TokenRows rows{task.batch, task.head, 1, queries_.stored()};
    const TokenRows columns = TokenRows{.range = keys_.stored()}.block(task.block, sums_.columns);
    for (int block = 0; block * sums_.rows < rows.size(); ++block) {
      owned_ = {rows.block(block, sums_.rows), columns};
      sums_.clear();
      add_terms(batches_.terms_of({task.batch, task.batch + 1}), heads_.terms_of({task.head, task.head + 1}));
      store_rows(sums_.corner(owned_.queries.size(), columns.size()), owned_.queries, job_.bias_dtype(),
                 from_key(job_.features.dbias, job_.bias_dtype(), columns.range.begin));
    }
  }

 private:
  void add_terms(Range batches, Range heads) {
    for (int batch = next_with_queries(job_, batches.begin); batch < batches.end;
         batch = next_with_queries(job_, batch + 1)) {
      sequence_ = sequence_of(job_, batch);
      const Range queries = clamp(queries_.terms_of(owned_.queries.range), {0, sequence_.shape.seqlen_q});
      if (queries.empty()) continue;
      const Range seen = clamp(sequence_.visibility.keys_seen_by(queries), keys_.terms_of(owned_.keys.range));
      for (int head = heads.begin; head < heads.end; ++head) {
        const TokenRows keys{batch, head / job_.shape.group_size(), 1, seen};
        for (int block = 0; block * tile_keys < keys.size(); ++block) {
          add_tile({{batch, head, 1, queries}, keys.block(block, tile_keys)});
        }
      }
    }
  }

  void add_tile(const Tile& tile) {
    gradients_.load(tile.keys);
    const TokenRows seeing = tile.queries.at_positions(sequence_.visibility.queries_seeing(tile.keys.range));
    for (int block = 0; block * strip_rows < seeing.size(); ++block) {
      const TokenRows queries = seeing.block(block, strip_rows);
      const ScoreGradients::Strip strip = gradients_.differentiate(queries);
      for (const TokenRows::Token query : queries) {
        add_row(strip.ds.row(query.index), query.position, strip.keys.range);
      }
    }
  }

  void add_row(const float* terms, int query, Range keys) const {
    float* sums = sums_.row(queries_.is_summed() ? 0 : query - owned_.queries.range.begin);
    if (keys_.is_summed()) {
      *sums += std::reduce(terms, terms + keys.size());
      return;
    }
    sums += keys.begin - owned_.keys.range.begin;
    std::transform(terms, terms + keys.size(), sums, sums, std::plus{});
  }

  const Job& job_;
  Job sequence_;
  Axis batches_;
  Axis heads_;
  Axis queries_;
  Axis keys_;
  ScoreGradients gradients_;
  Tile owned_;  // the part of DBIAS that is being summed
  Matrix sums_;
};

}  // namespace

Stage bias_gradient_stage(const fmha::Problem& problem, const Means& means) {
  return Stage::of<BiasGradientWorker>(problem, means);
}

}  // namespace ck::cpu
