#pragma once

#include "kernels/cpu/gemm_blocks.hpp"
#include "kernels/cpu/gemm_tiling.hpp"
#include "kernels/cpu/matmul.hpp"
#include "kernels/cpu/scratch.hpp"

namespace ck::cpu {

// What all threads of one execution share.
struct GemmJob : gemm::Arguments {
  DataType dtype = DataType::fp32;
  DataType out_dtype = DataType::fp32;
  GemmTiling tiling;
  float* partials = nullptr;  // [split][output], where K is split
};

// One thread's buffers, and the main loop of every form. A tile is worked through in strips of rows, whose
// part of A stays in the second cache, and each strip in panels of columns.
class GemmWorker {
 public:
  GemmWorker(const GemmJob& job, Scratch& scratch);

  // Writes E, or where K is split, this split's partial sums.
  void multiply_tile(const GemmTile& tile, int split);

  // Writes E from the partial sums.
  void merge_tile(const GemmTile& tile);

 private:
  // The outputs of one strip in one panel.
  struct Patch {
    Range rows;
    Range columns;
  };

  [[nodiscard]] LeftFactor load_left(const GemmTile& tile, Range rows, Range depth) const;
  void load_right(const Block& b, const Matrix& panel) const;
  [[nodiscard]] Block partials_of(const GemmTile& tile, const Patch& patch, int split) const;
  void write_outputs(const GemmTile& tile, const Patch& patch, const Matrix& sums) const;

  const GemmJob& job_;
  int strip_rows_;
  int step_depth_;
  int panel_columns_;
  bool takes_steps_;  // else no sums need keeping from one patch to the next
  Matrix left_;
  Matrix left_transposed_;
  Matrix right_;  // panel under panel
  Matrix right_transposed_;
  Matrix sums_;  // panel under panel
  Matrix c_;
  Matrix bias_;
};

}  // namespace ck::cpu
