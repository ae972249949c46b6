// A task owns a block of keys and their gradients, and takes the queries past them strip by strip.
//
// Every block adds to the gradient of Q. A strip gets its terms in the order of the blocks, so the bits never
// depend on timing. Strips go from last to first, since under a causal mask all blocks then start on the same
// one, and none waits long for the block before it.
#include <algorithm>
#include <atomic>
#include <thread>

#include "kernels/cpu/fmha_score_gradients.hpp"
#include "kernels/cpu/fmha_stage.hpp"
#include "kernels/cpu/matmul.hpp"
#include "kernels/cpu/row_io.hpp"

namespace ck::cpu {
namespace {

// Long strips make longer sums for the gradients of the keys, but overshoot the edge of a mask by more.
int strip_length(const fmha::Shape& shape) {
  return std::clamp(query_rows(shape), 1, (query_rows(shape) < 1024 ? 8 : 16) * register_rows);
}

// Keys are the columns of some products and the rows of others.
constexpr int key_granule = 48;
static_assert(key_granule % line_floats == 0 && key_granule % register_rows == 0);

class GradientWorker {
 public:
  static int length(const fmha::Shape& shape) { return shape.seqlen_k; }

  static Workload workload(const fmha::Problem& problem) {
    const fmha::Shape& shape = problem.shape;
    // The block and its gradients should stay in the second cache.
    const int granules = shape.hdim_q + shape.hdim_v <= 128 ? 4 : 2;
    return {shape.batch, shape.heads_k, length(shape), key_granule, granules * key_granule, effort(problem)};
  }

  GradientWorker(const Job& job, const TaskGrid& grid, Scratch& scratch)
      : job_(job),
        grid_(grid),
        strip_length_(strip_length(job.shape)),
        dk_(scratch.take_matrix(grid.block_length(), job.shape.hdim_q)),
        dv_(scratch.take_matrix(grid.block_length(), job.shape.hdim_v)),
        dq_(scratch.take_matrix(strip_length_, job.shape.hdim_q)),
        gradients_(job, strip_length_, grid.block_length(), scratch) {}

  void operator()(const Task& task) {
    const TokenRows all_queries = TokenRows::queries(job_.shape, task.batch, task.head);
    const TokenRows all_keys = TokenRows::keys(job_.shape, task.batch, task.head);
    const TokenRows block = all_keys.block(task.block, grid_.block_length());
    gradients_.load(block);
    dk_.clear();
    dv_.clear();

    const TokenRows queries = seeing(all_queries, block.range);
    const int previous_end =
        seeing(all_queries, all_keys.block(task.block - 1, grid_.block_length()).range).range.end;
    // Blocks beyond the grid follow the one before them on its own thread.
    const bool waits = task.block > 0 && task.block < grid_.blocks();
    for (int index = ceil_div(queries.size(), strip_length_) - 1; index >= 0; --index) {
      const TokenRows strip = queries.block(index, strip_length_);
      differentiate(strip);
      // Progress counts the rows that a block has passed on, from its last.
      if (waits) await(job_.progress[task.index - 1], previous_end - strip.range.begin);
      pass_on_dq(strip);
      std::atomic_ref(job_.progress[task.index])
          .store(queries.range.end - strip.range.begin, std::memory_order_release);
    }
    store_rows(dk_, block, job_.dtype, job_.dk);
    store_rows(dv_, block, job_.dtype, job_.dv);
  }

 private:
  // Those of the queries that see one of these keys.
  [[nodiscard]] TokenRows seeing(const TokenRows& queries, Range keys) const {
    return queries.at_positions(keys.empty() ? Range{} : job_.visibility.queries_seeing(keys));
  }

  static void await(int64_t& progress, int64_t rows) {
    while (std::atomic_ref(progress).load(std::memory_order_acquire) < rows) std::this_thread::yield();
  }

  void differentiate(const TokenRows& queries) {
    const auto [keys, q, d_o, p, ds] = gradients_.differentiate(queries);
    const KeyBlock& block = gradients_.keys();
    gradients_.scorer().differentiate(ds);
    multiply(transposed(p), d_o, 1, Update::add, rows_of(dv_, block.keys(), keys));
    multiply(transposed(ds), q, job_.scale, Update::add, rows_of(dk_, block.keys(), keys));
    multiply(as_is(ds), block.rows(keys), job_.scale, Update::assign, dq_.row_slice(0, queries.size()));
  }

  // With a DQ, a query's first block has nothing to add to, and its last one rounds the sum.
  void pass_on_dq(const TokenRows& strip) {
    const Range block = gradients_.keys().keys().range;
    const bool has_dq = job_.dq.data != nullptr;
    const TokenRows begun = has_dq ? seeing(strip, {0, block.begin}) : strip;
    const TokenRows unfinished = has_dq ? seeing(strip, {block.end, job_.shape.seqlen_k}) : strip;
    add_rows(job_.dq_acc, begun, rows_of(dq_, strip, begun));
    store_rows(rows_of(dq_, strip, unfinished), unfinished, DataType::fp32, job_.dq_acc);
    const TokenRows finished = unfinished.size() == 0 ? strip : strip.before(unfinished);
    store_rows(dq_, finished, job_.dtype, job_.dq);
  }

  const Job& job_;
  const TaskGrid& grid_;
  int strip_length_;
  Matrix dk_;
  Matrix dv_;
  Matrix dq_;
  ScoreGradients gradients_;
};

}  // namespace

Stage gradient_stage(const fmha::Problem& problem, int threads) {
  Stage stage = Stage::of<BySequence<GradientWorker>>(problem, threads);
  stage.counters = stage.grid().tasks();
  return stage;
}

}  // namespace ck::cpu
