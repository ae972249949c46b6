#pragma once

#include <algorithm>
#include <cstddef>

#include "kernels/cpu/effort.hpp"
#include "kernels/cpu/fmha_job.hpp"
#include "kernels/cpu/fmha_sequences.hpp"
#include "kernels/cpu/scratch.hpp"
#include "kernels/cpu/task_grid.hpp"
#include "ops/fmha/problem.hpp"

namespace ck::cpu {

// What the stages of a plan work with.
struct Means {
  int threads;
  Packing packing;
};

// One launch: a grid of tasks, and the kind of worker that does them. A worker has
//   static Workload workload(const fmha::Problem&, Packing),
//   a constructor from (const Job&, const TaskGrid&, Scratch&) that takes its buffers, and
//   operator()(const Task&).
class Stage {
 public:
  template <class Worker>
  static Stage of(const fmha::Problem& problem, const Means& means) {
    return of<Worker>(problem.shape, means.packing,
                      TaskGrid(Worker::workload(problem, means.packing), means.threads));
  }

  template <class Worker>
  static Stage of(const fmha::Shape& shape, Packing packing, const TaskGrid& grid) {
    Job job;
    job.shape = shape;
    job.packing = packing;
    Scratch measure;
    [[maybe_unused]] const Worker worker(job, grid, measure);
    return {grid, measure.bytes(), &run_with<Worker>};
  }

  [[nodiscard]] const TaskGrid& grid() const { return grid_; }
  [[nodiscard]] size_t scratch_bytes() const { return grid_.workers() * bytes_per_worker_; }
  void run(const Job& job, std::byte* scratch) const { runner_(*this, job, scratch); }

  // The sizes of the job's `progress` and `partials`.
  int64_t counters = 0;
  int64_t partial_floats = 0;

 private:
  using Runner = void (*)(const Stage&, const Job&, std::byte*);

  Stage(const TaskGrid& grid, size_t bytes_per_worker, Runner runner)
      : grid_(grid), bytes_per_worker_(bytes_per_worker), runner_(runner) {}

  template <class Worker>
  static void run_with(const Stage& stage, const Job& job, std::byte* memory) {
    stage.grid_.run([&](int thread) {
      Scratch scratch(memory + (thread * stage.bytes_per_worker_));
      return Worker(job, stage.grid_, scratch);
    });
  }

  TaskGrid grid_;
  size_t bytes_per_worker_;
  Runner runner_;
};

// Shows a worker one sequence at a time, so that it needs to know nothing of group mode. The worker also has
//   static int length(const fmha::Shape&), the rows that its blocks divide.
template <class Worker>
class BySequence {
 public:
  static Workload workload(const fmha::Problem& problem, Packing packing) {
    Workload workload = Worker::workload(problem, packing);
    if (problem.spec.signature.mode == fmha::Mode::batch) return workload;
    // One long sequence among many short ones must not multiply the tasks of them all.
    const auto covered = [&](int declared, int64_t total) {
      constexpr int times_the_mean = 256;
      return static_cast<int>(
          std::min<int64_t>({declared, total, times_the_mean * total / std::max(problem.shape.batch, 1)}));
    };
    fmha::Shape shape = problem.shape;
    shape.seqlen_q = covered(shape.seqlen_q, problem.total_q);
    shape.seqlen_k = covered(shape.seqlen_k, problem.total_k);
    workload.length = std::max(Worker::length(shape), 1);
    return workload;
  }

  BySequence(const Job& job, const TaskGrid& grid, Scratch& scratch)
      : job_(job), grid_(grid), sequence_(job), worker_(sequence_, grid, scratch) {}

  // The last task of a head also does the blocks that lie beyond the grid.
  void operator()(Task task) {
    if (job_.is_packed()) sequence_ = sequence_of(job_, task.batch);
    int end = ceil_div(Worker::length(sequence_.shape), grid_.block_length());
    if (task.block + 1 < grid_.blocks()) end = std::min(end, task.block + 1);
    for (; task.block < end; ++task.block) worker_(task);
  }

  // That of the last task. Sequences times heads may be far more than the tensors hold.
  [[nodiscard]] bool is_sequence_empty() const { return Worker::length(sequence_.shape) == 0; }

 private:
  const Job& job_;
  const TaskGrid& grid_;
  Job sequence_;
  Worker worker_;
};

Stage forward_stage(const fmha::Problem& problem, const Means& means);

// D. Where the job has a DQ, it also clears the rows of queries that see no key.
Stage row_dot_stage(const fmha::Problem& problem, const Means& means);

// DK and DV. Q's gradient is added to DQ_ACC, unless the job has a DQ: then it goes there, and DQ_ACC, which
// may hold anything, only carries the sums from one block of keys to the next.
Stage gradient_stage(const fmha::Problem& problem, const Means& means);

Stage convert_stage(const fmha::Problem& problem, const Means& means);

// These three each have the output that they are named for. DSINKS needs D.
Stage bias_gradient_stage(const fmha::Problem& problem, const Means& means);
Stage sink_gradient_stage(const fmha::Problem& problem, const Means& means);
Stage randval_stage(const fmha::Problem& problem, const Means& means);

}  // namespace ck::cpu
