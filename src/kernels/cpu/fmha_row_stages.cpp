// The backward stages that only go over the rows of queries.
#include <array>

#include "kernels/cpu/fmha_stage.hpp"
#include "kernels/cpu/row_io.hpp"
#include "kernels/cpu/thin_products.hpp"
#include "ops/fmha/softmax.hpp"

namespace ck::cpu {
namespace {

constexpr int block_rows = 64;

Workload row_workload(const fmha::Shape& shape, int channels) {
  const double elements = 2.0 * shape.batch * shape.heads_k * query_rows(shape) * channels;
  return {shape.batch, shape.heads_k, query_rows(shape),
          block_rows,  block_rows,    flops_per_element * elements};
}

class RowDotWorker {
 public:
  static int length(const fmha::Shape& shape) { return query_rows(shape); }

  static Workload workload(const fmha::Problem& problem, Packing /*packing*/) {
    return row_workload(problem.shape, problem.shape.hdim_v);
  }

  RowDotWorker(const Job& job, const TaskGrid& grid, Scratch& scratch)
      : job_(job),
        o_(scratch.take_matrix(grid.block_length(), job.shape.hdim_v)),
        d_o_(scratch.take_matrix(grid.block_length(), job.shape.hdim_v)) {}

  void operator()(const Task& task) const {
    const TokenRows block = TokenRows::queries(job_.shape, task.batch, task.head).block(task.block, o_.rows);
    load_rows(job_.o, job_.dtype, block, o_);
    load_rows(job_.d_o, job_.dtype, block, d_o_);
    std::array<float, block_rows> dots{};
    add_row_dots(d_o_.row_slice(0, block.size()), o_, dots.data());
    const fmha::RowStatistic& dlse = job_.features.dlse;
    for (const auto [index, position, head] : block) {
      job_.d.at(block.batch, head, position) =
          dlse.data == nullptr ? dots[index] : dots[index] - dlse.at(block.batch, head, position);
    }
    if (job_.dq.data == nullptr) return;
    const TokenRows seeing = block.at_positions(job_.visibility.queries_seeing({0, job_.shape.seqlen_k}));
    clear_rows(block.before(seeing), job_.shape.hdim_q, job_.dtype, job_.dq);
    clear_rows(block.after(seeing), job_.shape.hdim_q, job_.dtype, job_.dq);
  }

 private:
  const Job& job_;
  Matrix o_;
  Matrix d_o_;
};

class ConvertWorker {
 public:
  static int length(const fmha::Shape& shape) { return query_rows(shape); }

  static Workload workload(const fmha::Problem& problem, Packing /*packing*/) {
    return row_workload(problem.shape, problem.shape.hdim_q);
  }

  ConvertWorker(const Job& job, const TaskGrid& grid, Scratch& scratch)
      : job_(job), dq_(scratch.take_matrix(grid.block_length(), job.shape.hdim_q)) {}

  void operator()(const Task& task) const {
    const TokenRows block = TokenRows::queries(job_.shape, task.batch, task.head).block(task.block, dq_.rows);
    load_rows(job_.dq_acc, DataType::fp32, block, dq_);
    store_rows(dq_, block, job_.dtype, job_.dq);
  }

 private:
  const Job& job_;
  Matrix dq_;
};

// A task sums over all the queries of one head.
class SinkGradientWorker {
 public:
  static Workload workload(const fmha::Problem& problem, Packing /*packing*/) {
    constexpr double flops_per_query = 400;  // a scalar exponential
    const auto queries = static_cast<double>(problem.tensors[CK_FMHA_LSE].desc.element_count());
    return {.batch = 1, .heads = problem.shape.heads_q, .length = 1, .flops = flops_per_query * queries};
  }

  SinkGradientWorker(const Job& job, const TaskGrid& /*grid*/, Scratch& /*scratch*/) : job_(job) {}

  void operator()(const Task& task) const {
    const float sink = job_.features.sinks[task.head];
    double sum = 0;
    for (int batch = next_with_queries(job_, 0); batch < job_.shape.batch;
         batch = next_with_queries(job_, batch + 1)) {
      const Job sequence = sequence_of(job_, batch);
      for (int query = 0; query < sequence.shape.seqlen_q; ++query) {
        sum += fmha::sink_gradient(sink, sequence.lse.at(batch, task.head, query),
                                   sequence.d.at(batch, task.head, query));
      }
    }
    job_.features.dsinks[task.head] = static_cast<float>(sum);
  }

 private:
  const Job& job_;
};

}  // namespace

Stage sink_gradient_stage(const fmha::Problem& problem, const Means& means) {
  return Stage::of<SinkGradientWorker>(problem, means);
}

Stage row_dot_stage(const fmha::Problem& problem, const Means& means) {
  return Stage::of<BySequence<RowDotWorker>>(problem, means);
}

Stage convert_stage(const fmha::Problem& problem, const Means& means) {
  return Stage::of<BySequence<ConvertWorker>>(problem, means);
}

}  // namespace ck::cpu
