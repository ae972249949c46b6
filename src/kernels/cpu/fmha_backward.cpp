// A task owns a block of keys and their gradients, and takes the queries past them strip by strip.
//
// Every block adds to the gradient of Q. A strip gets its terms in the order of the blocks, so the bits never
// depend on timing. Strips go from last to first, since under a causal mask all blocks then start on the same
// one, and none waits long for the block before it.
#include <algorithm>
#include <atomic>
#include <thread>

#include "kernels/cpu/fmha_scores.hpp"
#include "kernels/cpu/fmha_stage.hpp"
#include "kernels/cpu/matmul.hpp"
#include "kernels/cpu/row_io.hpp"
#include "kernels/cpu/softmax.hpp"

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
  static Workload workload(const fmha::Problem& problem) {
    const fmha::Shape& shape = problem.shape;
    // The block and its gradients should stay in the second cache.
    const int granules = shape.hdim_q + shape.hdim_v <= 128 ? 4 : 2;
    return {shape.batch, shape.heads_k, shape.seqlen_k, key_granule, granules * key_granule, effort(problem)};
  }

  GradientWorker(const Job& job, const TaskGrid& grid, Scratch& scratch)
      : GradientWorker(job, grid.block_length(), strip_length(job.shape), scratch) {}

  void operator()(const Task& task) {
    const TokenRows all_queries = TokenRows::queries(job_.shape, task.batch, task.head);
    const TokenRows all_keys = TokenRows::keys(job_.shape, task.batch, task.head);
    const TokenRows block = all_keys.block(task.block, block_length_);
    keys_.load(job_.k, job_.dtype, block);
    values_.load(job_.v, job_.dtype, block);
    dk_.clear();
    dv_.clear();

    const TokenRows queries = seeing(all_queries, block.range);
    const int previous_end =
        seeing(all_queries, all_keys.block(task.block - 1, block_length_).range).range.end;
    for (int index = ceil_div(queries.size(), strip_length_) - 1; index >= 0; --index) {
      const TokenRows strip = queries.block(index, strip_length_);
      differentiate({strip, keys_.seen_by(strip, job_.visibility)});
      // Progress counts the rows that a block has passed on, from its last.
      if (task.block > 0) await(job_.progress[task.index - 1], previous_end - strip.range.begin);
      pass_on_dq(strip);
      std::atomic_ref(job_.progress[task.index])
          .store(queries.range.end - strip.range.begin, std::memory_order_release);
    }
    store_rows(dk_, block, job_.dtype, job_.dk);
    store_rows(dv_, block, job_.dtype, job_.dv);
  }

 private:
  GradientWorker(const Job& job, int keys, int queries, Scratch& scratch)
      : job_(job),
        block_length_(keys),
        strip_length_(queries),
        keys_(keys, job.shape.hdim_q, queries, scratch),
        values_(keys, job.shape.hdim_v, queries, scratch),
        dk_(scratch.take_matrix(keys, job.shape.hdim_q)),
        dv_(scratch.take_matrix(keys, job.shape.hdim_v)),
        q_(scratch.take_matrix(queries, job.shape.hdim_q)),
        d_o_(scratch.take_matrix(queries, job.shape.hdim_v)),
        dq_(scratch.take_matrix(queries, job.shape.hdim_q)),
        p_(scratch.take_matrix(queries, keys)),
        ds_(scratch.take_matrix(queries, keys)),
        summaries_(scratch.take<RowSummary>(queries)) {}

  // Those of the queries that see one of these keys.
  [[nodiscard]] TokenRows seeing(const TokenRows& queries, Range keys) const {
    return queries.at_positions(keys.empty() ? Range{} : job_.visibility.queries_seeing(keys));
  }

  static void await(int64_t& progress, int64_t rows) {
    while (std::atomic_ref(progress).load(std::memory_order_acquire) < rows) std::this_thread::yield();
  }

  void differentiate(const Tile& tile) {
    const int rows = tile.queries.size();
    const Matrix q = q_.row_slice(0, rows);
    const Matrix d_o = d_o_.row_slice(0, rows);
    const Matrix p = p_.corner(rows, tile.keys.size());
    const Matrix ds = ds_.corner(rows, tile.keys.size());
    load_rows(job_.q, job_.dtype, tile.queries, q);
    load_rows(job_.d_o, job_.dtype, tile.queries, d_o);
    for (const auto [index, position, head] : tile.queries) {
      summaries_[index] = {fmha::reference_from_lse(job_.lse.at(tile.queries.batch, head, position)),
                           job_.d.at(tile.queries.batch, head, position)};
    }

    compute_scores(job_, tile, q, keys_, p);
    values_.dot(d_o, tile.keys, 1, ds);
    differentiate_softmax(p, summaries_, ds);
    multiply(transposed(p), d_o, 1, Update::add, rows_of(dv_, keys_.keys(), tile.keys));
    multiply(transposed(ds), q, job_.scale, Update::add, rows_of(dk_, keys_.keys(), tile.keys));
    multiply(as_is(ds), keys_.rows(tile.keys), job_.scale, Update::assign, dq_.row_slice(0, rows));
  }

  // With a DQ, a query's first block has nothing to add to, and its last one rounds the sum.
  void pass_on_dq(const TokenRows& strip) {
    const Range block = keys_.keys().range;
    const bool has_dq = job_.dq.data != nullptr;
    const TokenRows begun = has_dq ? seeing(strip, {0, block.begin}) : strip;
    const TokenRows unfinished = has_dq ? seeing(strip, {block.end, job_.shape.seqlen_k}) : strip;
    add_rows(job_.dq_acc, begun, rows_of(dq_, strip, begun));
    store_rows(rows_of(dq_, strip, unfinished), unfinished, DataType::fp32, job_.dq_acc);
    const TokenRows finished = unfinished.size() == 0 ? strip : strip.before(unfinished);
    store_rows(dq_, finished, job_.dtype, job_.dq);
  }

  const Job& job_;
  int block_length_;
  int strip_length_;
  KeyBlock keys_;
  KeyBlock values_;
  Matrix dk_;
  Matrix dv_;
  Matrix q_;
  Matrix d_o_;
  Matrix dq_;
  Matrix p_;   // the scores, then the probabilities
  Matrix ds_;  // the gradient of the probabilities, then of the scores
  RowSummary* summaries_;
};

}  // namespace

Stage gradient_stage(const fmha::Problem& problem, int threads) {
  return Stage::of<GradientWorker>(problem, threads);
}

}  // namespace ck::cpu
