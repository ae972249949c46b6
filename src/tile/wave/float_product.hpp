// Products of fp32 in the registers of one wave, in full precision.
//
// The fragments of a matrix are interleaved: with F of them, row r of fragment f is row r F + f. So one load
// from shared memory serves all of them.
#pragma once

#include "tile/wave/register_tile.hpp"

namespace ck::wave {

using tile::FloatFragment;

// `Rows` rows of an operand, and as many columns as one product of fragments takes.
template <int Rows, Side Place>
struct FloatSlice {
  static constexpr int height = Rows / fragment_size;
  static constexpr int rows_per_lane = Place == Side::left ? FloatFragment::lefts : FloatFragment::rights;

  // The first of `height` neighbouring rows of this lane.
  CK_DEVICE static int row(int index) {
    return height * (Place == Side::left ? FloatFragment::left_row(index) : FloatFragment::right_row(index));
  }

  std::array<float, rows_per_lane> fragments[height];
};

// Sums, which start as zeros.
template <int Rows, int Columns>
struct FloatAccumulator {
  static constexpr int height = Rows / fragment_size;
  static constexpr int width = Columns / fragment_size;

  FloatFragment::Sums fragments[height][width]{};
};

// sums += left * transpose(right)
template <int Rows, int Columns>
CK_DEVICE void add_product(FloatAccumulator<Rows, Columns>& sums, const FloatSlice<Rows, Side::left>& left,
                           const FloatSlice<Columns, Side::right>& right) {
  static_for<Rows / fragment_size, Columns / fragment_size>([&](int down, int across) {
    FloatFragment::multiply(sums.fragments[down][across], left.fragments[down], right.fragments[across]);
  });
}

}  // namespace ck::wave
