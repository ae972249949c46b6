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
#include "kernels/cpu/row_io.hpp"
#include "kernels/cpu/transpose.hpp"

namespace ck::cpu {
namespace {

// Long strips make longer sums for the gradients of the keys, but overshoot the edge of a mask by more.
int strip_length(const Job& job) {
  const int rows = query_rows(job.shape);
  const int shortest = job.packing.has_pairs() ? 64 : 8 * register_rows;
  return std::clamp(rows, 1, rows < 1024 ? shortest : 2 * shortest);
}

// The gradient of K or V of one block. It is summed as its transpose, so that the scores, which outnumber all
// else, are never transposed.
class KeyGradient {
 public:
  KeyGradient(Packing packing, int most_queries, int most_keys, int channels, Scratch& scratch)
      : packing_(packing),
        sums_(packing.take_values(scratch, channels, most_keys)),
        rows_(packing.take_values(scratch, line_floats, channels)) {
    if (!packing.has_pairs()) return;
    spare_ = packing.take_across(scratch, most_queries, channels);
    turned_ = packing.take_along(scratch, channels, most_queries);
  }

  void clear() const { sums_.clear(); }

  // Adds weights^T rows to the keys from `first` on. The rows are a left factor, and the weights a right one.
  void add(const Matrix& weights, const Matrix& rows, int first) const {
    packing_.multiply(packing_.turned(rows, sums_.rows, spare_, turned_), weights, Update::add,
                      sums_.column_slice(first, weights.columns));
  }

  void store(float scale, const TokenRows& keys, DataType dtype, const fmha::HeadTensor& to) const {
    if (scale != 1) scale_rows(sums_.column_slice(0, keys.size()), scale);
    for (int block = 0; block * line_floats < keys.size(); ++block) {
      transpose(sums_.column_slice(block * line_floats, line_floats), rows_);
      store_rows(rows_, keys.block(block, line_floats), dtype, to);
    }
  }

 private:
  Packing packing_;
  Matrix sums_;
  Matrix rows_;
  Matrix spare_;
  Matrix turned_;
};

class GradientWorker {
 public:
  static int length(const fmha::Shape& shape) { return shape.seqlen_k; }

  static Workload workload(const fmha::Problem& problem, Packing packing) {
    const fmha::Shape& shape = problem.shape;
    // The block and its gradients should stay in the second cache.
    const int granule = (packing.has_pairs() ? 4 : 3) * line_floats;
    const int granules = packing.has_pairs() || shape.hdim_q + shape.hdim_v <= 128 ? 4 : 2;
    return {shape.batch, shape.heads_k, length(shape), granule, granules * granule, effort(problem)};
  }

  GradientWorker(const Job& job, const TaskGrid& grid, Scratch& scratch)
      : job_(job),
        grid_(grid),
        strip_length_(strip_length(job)),
        dk_(job.packing, strip_length_, grid.block_length(), job.shape.hdim_q, scratch),
        dv_(job.packing, strip_length_, grid.block_length(), job.shape.hdim_v, scratch),
        dq_(scratch.take_matrix(strip_length_, job.shape.hdim_q)),
        k_(job.packing.take_across(scratch, grid.block_length(), job.shape.hdim_q)),
        gradients_(job, strip_length_, grid.block_length(), scratch) {
    if (job.packing.has_pairs())
      weights_ = job.packing.take_across(scratch, strip_length_, grid.block_length());
  }

  void operator()(const Task& task) {
    const TokenRows all_queries = TokenRows::queries(job_.shape, task.batch, task.head);
    const TokenRows all_keys = TokenRows::keys(job_.shape, task.batch, task.head);
    const TokenRows block = all_keys.block(task.block, grid_.block_length());
    gradients_.load(block);
    k_ = job_.packing.load_across(job_.rows(job_.k, block, job_.shape.hdim_q), k_);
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
      if (grid_.blocks() == 1) continue;
      std::atomic_ref(job_.progress[task.index])
          .store(queries.range.end - strip.range.begin, std::memory_order_release);
    }
    dk_.store(job_.scale, block, job_.dtype, job_.dk);
    dv_.store(1, block, job_.dtype, job_.dv);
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
    const TokenRows& block = gradients_.keys().keys();
    const int first = block.before(keys).size();
    const Packing packing = job_.packing;
    gradients_.scorer().differentiate(ds);
    dv_.add(packing.across(packing.round_along(p), keys.size(), weights_), d_o, first);
    const Matrix ds_factor = packing.round_along(ds);
    dk_.add(packing.across(ds_factor, keys.size(), weights_), q, first);
    packing.multiply(as_is(ds_factor), terms_of(k_, block, keys, packing), Update::assign,
                     dq_.row_slice(0, queries.size()), job_.scale);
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
  KeyGradient dk_;
  KeyGradient dv_;
  Matrix dq_;
  Matrix k_;        // as a right factor
  Matrix weights_;  // room for P or dS as one
  ScoreGradients gradients_;
};

}  // namespace

Stage gradient_stage(const fmha::Problem& problem, const Means& means) {
  Stage stage = Stage::of<BySequence<GradientWorker>>(problem, means);
  // The only task of a head waits for none, and most may be those of empty sequences.
  if (stage.grid().blocks() > 1) stage.counters = stage.grid().tasks();
  return stage;
}

}  // namespace ck::cpu
