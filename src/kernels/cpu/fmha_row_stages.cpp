// The backward stages that only go over the rows of queries.
#include "kernels/cpu/fmha_stage.hpp"
#include "kernels/cpu/matmul.hpp"
#include "kernels/cpu/row_io.hpp"

namespace ck::cpu {
namespace {

Workload row_workload(const fmha::Shape& shape, int channels) {
  constexpr int block_rows = 64;
  const double elements = 2.0 * shape.batch * shape.heads_k * query_rows(shape) * channels;
  return {shape.batch, shape.heads_k, query_rows(shape),
          block_rows,  block_rows,    flops_per_element * elements};
}

class RowDotWorker {
 public:
  static Workload workload(const fmha::Problem& problem) {
    return row_workload(problem.shape, problem.shape.hdim_v);
  }

  RowDotWorker(const Job& job, const TaskGrid& grid, Scratch& scratch)
      : job_(job),
        o_(scratch.take_matrix(grid.block_length(), job.shape.hdim_v)),
        d_o_(scratch.take_matrix(grid.block_length(), job.shape.hdim_v)),
        zeros_(scratch.take_matrix(1, job.shape.hdim_q)) {}

  void operator()(const Task& task) const {
    const TokenRows block = TokenRows::queries(job_.shape, task.batch, task.head).block(task.block, o_.rows);
    load_rows(job_.o, job_.dtype, block, o_);
    load_rows(job_.d_o, job_.dtype, block, d_o_);
    for (const auto [index, position, head] : block) {
      const Matrix dot{&job_.d.at(block.batch, head, position), 1, 1};
      multiply_rows(d_o_.row_slice(index, 1), o_.row_slice(index, 1), 1, dot);
    }
    if (job_.dq.data == nullptr) return;
    const TokenRows seeing = block.at_positions(job_.visibility.queries_seeing({0, job_.shape.seqlen_k}));
    clear_dq(block.before(seeing));
    clear_dq(block.after(seeing));
  }

 private:
  void clear_dq(const TokenRows& rows) const {
    if (rows.size() == 0) return;
    zeros_.clear();
    store_rows({zeros_.data, rows.size(), zeros_.columns, 0}, rows, job_.dtype, job_.dq);
  }

  const Job& job_;
  Matrix o_;
  Matrix d_o_;
  Matrix zeros_;
};

class ConvertWorker {
 public:
  static Workload workload(const fmha::Problem& problem) {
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

}  // namespace

Stage row_dot_stage(const fmha::Problem& problem, int threads) {
  return Stage::of<RowDotWorker>(problem, threads);
}

Stage convert_stage(const fmha::Problem& problem, int threads) {
  return Stage::of<ConvertWorker>(problem, threads);
}

}  // namespace ck::cpu
