// A task owns a block of queries. It loads each block of keys once, and takes it past them strip by strip.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>

#include "kernels/cpu/fmha_scores.hpp"
#include "kernels/cpu/fmha_stage.hpp"
#include "kernels/cpu/matmul.hpp"
#include "kernels/cpu/row_io.hpp"
#include "kernels/cpu/score_features.hpp"
#include "kernels/cpu/softmax.hpp"

namespace ck::cpu {
namespace {

// Short strips follow a mask's edge closely. Many of them share the cost of loading the keys.
constexpr int strip_rows = 4 * register_rows;
constexpr int most_strips = 32;

// Keys and values should stay in the second cache, or in the first if each is used only a few times.
int keys_per_step(const fmha::Shape& shape) {
  int keys = shape.hdim_q + shape.hdim_v <= 256 ? 256 : 128;
  if (!KeyBlock::is_transposed_for(query_rows(shape))) keys = 32;
  return std::clamp(shape.seqlen_k, 1, keys);
}

class ForwardWorker {
 public:
  static int length(const fmha::Shape& shape) { return query_rows(shape); }

  static Workload workload(const fmha::Problem& problem) {
    const fmha::Shape& shape = problem.shape;
    return {shape.batch, shape.heads_k, length(shape), strip_rows, most_strips * strip_rows, effort(problem)};
  }

  ForwardWorker(const Job& job, const TaskGrid& grid, Scratch& scratch)
      : job_(job),
        step_(keys_per_step(job.shape)),
        keys_(step_, job.shape.hdim_q, query_rows(job.shape), scratch),
        values_(scratch.take_matrix(step_, job.shape.hdim_v)),
        queries_(scratch.take_matrix(grid.block_length(), job.shape.hdim_q)),
        sums_(scratch.take_matrix(grid.block_length(), job.shape.hdim_v)),
        softmaxes_(scratch.take<fmha::OnlineSoftmax>(grid.block_length())),
        scorer_(job, std::min(grid.block_length(), strip_rows), step_, scratch) {}

  void operator()(const Task& task) {
    // The last block goes first, since under a causal mask it takes longest.
    const TokenRows all_queries = TokenRows::queries(job_.shape, task.batch, task.head);
    block_ = all_queries.block(ceil_div(all_queries.size(), queries_.rows) - 1 - task.block, queries_.rows);
    load_rows(job_.q, job_.dtype, block_, queries_);
    sums_.row_slice(0, block_.size()).clear();
    std::uninitialized_fill_n(softmaxes_, block_.size(), fmha::OnlineSoftmax{});

    const TokenRows seen = TokenRows::keys(job_.shape, task.batch, task.head)
                               .within(job_.visibility.keys_seen_by(block_.positions()));
    for (int step = 0; step * step_ < seen.size(); ++step) attend_to(seen.block(step, step_));
    write_results();
  }

 private:
  void attend_to(const TokenRows& keys) {
    keys_.load(job_.k, job_.dtype, keys);
    load_rows(job_.v, job_.dtype, keys, values_);
    if (job_.features.mask.data != nullptr) clear_masked_values(keys);
    const TokenRows seeing = block_.at_positions(job_.visibility.queries_seeing(keys.range));
    for (int strip = 0; strip * strip_rows < seeing.size(); ++strip) {
      const TokenRows queries = seeing.block(strip, strip_rows);
      attend({queries, keys_.seen_by(queries, job_.visibility)});
    }
  }

  // A weight of 0 would not keep a NaN or an infinity out of the sums.
  void clear_masked_values(const TokenRows& keys) const {
    for (const TokenRows::Token key : keys) {
      const Matrix value = values_.row_slice(key.index, 1);
      if (!std::isfinite(dot_of(value, value)) && is_masked_for_all(key.position)) value.clear();
    }
  }

  [[nodiscard]] bool is_masked_for_all(int key) const {
    const fmha::ScoreTensor& mask = job_.features.mask;
    const auto* shows = static_cast<const uint8_t*>(mask.data);
    bool is_shown = false;
    for (const TokenRows::Token query : block_.at_positions(job_.visibility.queries_seeing({key, key + 1}))) {
      is_shown |= shows[mask.index(block_.batch, query.head, query.position, key)] != 0;
    }
    return !is_shown;
  }

  void attend(const Tile& tile) {
    const Matrix scores = scorer_.scores(tile, rows_of(queries_, block_, tile.queries), keys_);
    const Matrix sums = rows_of(sums_, block_, tile.queries);
    weigh_scores(scores, softmaxes_ + block_.before(tile.queries).size(), sums);
    if (job_.features.dropout.is_on) multiply_elements(scorer_.dropout_factors(tile), scores);
    multiply(as_is(scores), rows_of(values_, keys_.keys(), tile.keys), 1, Update::add, sums);
  }

  void write_results() {
    const auto& sinks = job_.features.sinks;
    for (const auto [index, position, head] : block_) {
      const float correction = sinks.data == nullptr ? 1 : softmaxes_[index].add_sink(sinks[head], exp2f);
      const float normalizer = correction * softmaxes_[index].normalizer();
      float* sum = sums_.row(index);
      for (int channel = 0; channel < sums_.columns; ++channel) sum[channel] *= normalizer;
      job_.lse.at(block_.batch, head, position) = softmaxes_[index].lse();
    }
    store_rows(sums_, block_, job_.dtype, job_.o);
  }

  const Job& job_;
  int step_;
  TokenRows block_;
  KeyBlock keys_;
  Matrix values_;
  Matrix queries_;
  Matrix sums_;  // of weighted values
  fmha::OnlineSoftmax* softmaxes_;
  Scorer scorer_;
};

}  // namespace

Stage forward_stage(const fmha::Problem& problem, int threads) {
  return Stage::of<BySequence<ForwardWorker>>(problem, threads);
}

}  // namespace ck::cpu
