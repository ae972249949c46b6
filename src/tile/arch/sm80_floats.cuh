// How a warp multiplies fragments of fp32, under the names that mfma_floats.hpp describes. The matrix unit
// would round them to TF32, so each lane takes an outer product of its own.
#pragma once

#include "base/static_ford.hpp"
#include "tile/arch/sm80.cuh"

namespace ck::tile {

struct FloatFragment {
  static constexpr int depth = 1;

  // Four neighbouring lanes form a square. Shared memory serves a load of 16 bytes twice as fast where each
  // of them asks for the same address as another.
  static constexpr int lefts = 2;
  static constexpr int rights = 4;
  CK_DEVICE static int left_row(int index) {
    return (lane_index() % 2) + (lane_index() / 8 * 2) + (8 * index);
  }
  CK_DEVICE static int right_row(int index) { return (lane_index() / 2 % 4) + (4 * index); }
  CK_DEVICE static int operand_column() { return 0; }

  using Sums = std::array<float, lefts * rights>;
  CK_DEVICE static int row(int value) { return left_row(value / rights); }
  CK_DEVICE static int column(int value) { return right_row(value % rights); }

  CK_DEVICE static void multiply(Sums& sums, const std::array<float, lefts>& left,
                                 const std::array<float, rights>& right) {
    static_for<lefts, rights>(
        [&](int i, int j) { sums[(i * rights) + j] = fmaf(left[i], right[j], sums[(i * rights) + j]); });
  }
};

}  // namespace ck::tile
