// Tiles in registers. A warp holds 16 rows, and a warp group 64. Four neighbouring lanes share two rows,
// eight apart, and each has two neighbouring columns of every eight.
#pragma once

#include <algorithm>

#include "base/static_ford.hpp"
#include "tile/arch/nvidia.cuh"

namespace ck::tile {

inline constexpr int rows_per_warp = 16;
inline constexpr int rows_per_lane = 2;
inline constexpr int lanes_per_row = 4;

// Where this lane's `row`th row and `column`th column lie in its warp's tile.
CK_DEVICE int row_in_warp(int row) { return (lane_index() / lanes_per_row) + (8 * row); }
CK_DEVICE int column_in_warp(int column) {
  return (8 * (column / 2)) + (2 * (lane_index() % lanes_per_row)) + (column % 2);
}

// Bit c says whether this lane's cth column lies from `begin` up to `end`.
CK_DEVICE uint32_t columns_between(int begin, int end) {
  const auto columns_before = [](int limit) {
    const int past_first = limit - column_in_warp(0);
    return low_bits(std::max((2 * (past_first >> 3)) + std::min(past_first & 7, 2), 0));
  };
  return columns_before(end) & ~columns_before(begin);
}

// fp32 values, as a product leaves them.
template <int Columns>
struct Accumulator {
  static constexpr int columns_per_lane = Columns / lanes_per_row;
  float registers[rows_per_lane * columns_per_lane];

  // Rows and columns count this lane's own.
  CK_DEVICE float& at(int row, int column) {
    return registers[(4 * (column / 2)) + (2 * row) + (column % 2)];
  }

  // Calls f(value, row, column).
  template <class Function>
  CK_DEVICE void for_each(Function f) {
    static_for<columns_per_lane / 2, rows_per_lane, 2>(
        [&](int pair, int row, int half) { f(at(row, (2 * pair) + half), row, (2 * pair) + half); });
  }

  CK_DEVICE void clear() {
    for_each([](float& value, int /*row*/, int /*column*/) { value = 0; });
  }

  CK_DEVICE void scale_rows(const float (&factors)[rows_per_lane]) {
    for_each([&](float& value, int row, int /*column*/) { value *= factors[row]; });
  }

  // Sets every element to `fill` that lies outside range_of(row), which counts from `first_column`.
  template <class RangeOf>
  CK_DEVICE void fill_outside(RangeOf range_of, int first_column, float fill) {
    static_assert(columns_per_lane <= 32, "a row's mask is one register");
    static_for<rows_per_lane>([&](int row) {
      const auto [begin, end] = range_of(row);
      const uint32_t inside = columns_between(begin - first_column, end - first_column);
      static_for<columns_per_lane>([&](int column) {
        if ((inside & (1U << column)) == 0) at(row, column) = fill;
      });
    });
  }
};

// 16-bit values, as the left side of a product takes them.
template <class Element, int Columns>
struct Operand {
  static constexpr int fragments = Columns / 16;
  uint32_t registers[4 * fragments];

  CK_DEVICE uint32_t* fragment(int index) { return &registers[4 * index]; }
  [[nodiscard]] CK_DEVICE const uint32_t* fragment(int index) const { return &registers[4 * index]; }
};

template <class Element, int Columns>
CK_DEVICE Operand<Element, Columns> round_to(const Accumulator<Columns>& values) {
  Operand<Element, Columns> rounded;
  static_for<Columns / 4>([&](int pair) {
    rounded.registers[pair] = pack<Element>(values.registers[2 * pair], values.registers[(2 * pair) + 1]);
  });
  return rounded;
}

}  // namespace ck::tile
