// Moves runs of a batch's matrices between a tensor and a Stack.
#pragma once

#include "kernels/cpu/gemm_blocks.hpp"
#include "kernels/cpu/scratch.hpp"
#include "kernels/cpu/stack_products.hpp"
#include "ops/gemm/problem.hpp"

namespace ck::cpu {

// A matrix is moved as lines of evenly spaced elements, and a dense one as a single line.
struct StagedLines {
  // Of A, B, C or E. A tensor that the problem doesn't use has none.
  static StagedLines of(const TensorSlot& tensor);

  // Each line starts a cache line.
  [[nodiscard]] int pitch() const { return round_up(length, line_floats); }
  [[nodiscard]] int floats() const { return count * pitch(); }

  DataType dtype = DataType::fp32;
  int count = 0;
  int length = 0;
  int64_t batch_stride = 0;
  int64_t line_stride = 0;
  int64_t element_stride = 0;
  int row_step = 0;  // as in Stack
  int column_step = 0;
};

class Stacker {
 public:
  // `staging` has a row for each matrix of a run, and room for the lines in it. Stackers may share one.
  Stacker(const StagedLines& lines, const Matrix& staging, Scratch& scratch);

  [[nodiscard]] Stack stack(Range run) const;

  // `batch` points at the first matrix of the whole batch.
  Stack load(void* batch, Range run) const;
  void store(Range run, void* batch) const;

 private:
  // Calls visit(a line of each matrix in the tensor, its place in the staging).
  void for_each_line(void* batch, Range run, auto visit) const;

  StagedLines lines_;
  Matrix staging_;
  Matrix elements_;
};

}  // namespace ck::cpu
