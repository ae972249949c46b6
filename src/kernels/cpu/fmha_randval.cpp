// RANDVAL covers hidden scores too, which the other stages skip.
#include <algorithm>
#include <cstdint>

#include "kernels/cpu/fmha_stage.hpp"
#include "kernels/cpu/score_features.hpp"

namespace ck::cpu {
namespace {

class RandvalWorker {
 public:
  static Workload workload(const fmha::Problem& problem, Packing /*packing*/) {
    constexpr int block_rows = 16;
    const fmha::Shape& shape = problem.shape;
    const auto scores = static_cast<double>(problem.tensors[CK_FMHA_RANDVAL].desc.element_count());
    const int rows = shape.seqlen_k == 0 ? 0 : shape.seqlen_q;
    return {shape.batch, shape.heads_q, rows, block_rows, block_rows, flops_per_element * scores};
  }

  RandvalWorker(const Job& job, const TaskGrid& grid, Scratch& scratch)
      : job_(job),
        factors_(scratch.take_matrix(grid.block_length(), std::clamp(job.shape.seqlen_k, 1, 256))) {}

  void operator()(const Task& task) const {
    if (job_.features.randval.data == nullptr) return;
    const fmha::Shape real = sequence_of(job_, task.batch).shape;
    const TokenRows queries =
        TokenRows{task.batch, task.head, 1, {0, job_.shape.seqlen_q}}.block(task.block, factors_.rows);
    const TokenRows keys{.range = {0, job_.shape.seqlen_k}};
    for (int block = 0; block * factors_.columns < keys.size(); ++block) {
      write({queries, keys.block(block, factors_.columns)}, real);
    }
  }

 private:
  void write(const Tile& tile, const fmha::Shape& real) const {
    const fmha::ScoreTensor randval = job_.features.randval;
    const int keys = tile.keys.size();
    const int real_keys = tile.keys.within({0, real.seqlen_k}).size();
    draw_dropout(job_.features.dropout, tile, factors_.corner(tile.queries.size(), keys));
    for (const auto [index, position, head] : tile.queries) {
      float* factors = factors_.row(index);
      std::fill(factors + (position < real.seqlen_q ? real_keys : 0), factors + keys, 0.0F);
      uint8_t* row = static_cast<uint8_t*>(randval.data) +
                     randval.index(tile.queries.batch, head, position, tile.keys.range.begin);
      for (int key = 0; key < keys; ++key) row[key * randval.key_stride] = factors[key] == 0 ? 0 : 1;
    }
  }

  const Job& job_;
  Matrix factors_;
};

}  // namespace

Stage randval_stage(const fmha::Problem& problem, const Means& means) {
  return Stage::of<RandvalWorker>(problem, means);
}

}  // namespace ck::cpu
