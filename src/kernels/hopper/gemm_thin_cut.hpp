// How a thin kernel cuts a problem into tiles and steps, and what shared memory that takes.
#pragma once

#include <optional>

#include "kernels/hopper/gemm_thin.hpp"
#include "kernels/hopper/gemm_thin_arguments.hpp"
#include "ops/gemm/problem.hpp"

namespace ck::hopper::thin_gemm {

// A, or the transpose of B, in all products.
struct Factor {
  // Nothing, unless its rows or its columns are contiguous, and not too far apart.
  static std::optional<Factor> of(const gemm::Problem& problem, ck_gemm_tensor slot);

  bool lines_are_rows = false;
  int alignment = 0;  // of its lines
  int most_rows = 0;
};

struct Cut {
  // Of a problem that has both factors.
  Cut(const Patching& kernel, const gemm::Problem& problem);

  // Exchanges the thin and the wide factor.
  void turn();

  // Sets the longest steps through `depth` with which a block needs no more than `most_bytes`, or else the
  // shortest.
  void fit_steps(int depth, int most_bytes);

  [[nodiscard]] int patches() const { return thin_rows / patching.thin * (wide_rows / patching.wide()); }
  [[nodiscard]] int layers() const { return warps / patches(); }
  [[nodiscard]] portable::TileSize tile() const {
    return is_turned ? portable::TileSize{wide_rows, thin_rows} : portable::TileSize{thin_rows, wide_rows};
  }
  [[nodiscard]] Copy copy_of_thin() const { return copy_of(thin, true); }
  [[nodiscard]] Copy copy_of_wide() const { return copy_of(wide, false); }
  [[nodiscard]] int shared_bytes() const;

  // All that doesn't depend on the products.
  [[nodiscard]] Arguments arguments() const;

  Patching patching;
  int element_bytes;
  Factor thin, wide;
  bool is_turned = false;  // the thin factor is B's
  int thin_rows = patching.thin;
  int wide_rows = patching.wide();
  int warps = most_warps;
  int sharers = 1;  // of each split, in a cluster
  int splits = 1;   // which a second launch adds up
  int step_depth = 0;
  int used_stages = 0;

 private:
  [[nodiscard]] Copy copy_of(const Factor& factor, bool is_thin) const;
  [[nodiscard]] Box box_of(const Factor& factor, Copy copy, int rows, int offset) const;
  [[nodiscard]] int box_bytes(const Factor& factor, Copy copy, int rows) const;
  [[nodiscard]] int thin_bytes() const;
  [[nodiscard]] int stage_bytes() const;
  [[nodiscard]] int pass_rows() const { return patching.run() * 32 * warps / tile().columns; }
  [[nodiscard]] int ring_offset() const;
};

}  // namespace ck::hopper::thin_gemm
