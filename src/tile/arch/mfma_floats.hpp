// How a wave of 64 lanes multiplies 16 x 16 fragments of fp32, in the names of amd.hpp.
#pragma once

#include <array>

namespace ck::tile {

// sums += left * transpose(right), where both operands have `depth` columns.
struct FloatFragment {
  static constexpr int depth = 4;

  // A lane brings this many rows of each operand, all from one column.
  static constexpr int lefts = 1;
  static constexpr int rights = 1;
  CK_DEVICE static int left_row(int /*index*/) { return lane_index() % 16; }
  CK_DEVICE static int right_row(int /*index*/) { return lane_index() % 16; }
  CK_DEVICE static int operand_column() { return lane_index() / 16; }

  // Where a lane's sums lie.
  using Sums = std::array<float, 4>;
  CK_DEVICE static int row(int /*value*/) { return lane_index() % 16; }
  CK_DEVICE static int column(int value) { return (lane_index() / 16 * 4) + value; }

  CK_DEVICE static void multiply(Sums& sums, const std::array<float, lefts>& left,
                                 const std::array<float, rights>& right) {
    mfma_fp32(sums, right[0], left[0]);
  }
};

}  // namespace ck::tile
