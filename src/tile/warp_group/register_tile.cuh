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

// One bit for each of a lane's elements, in a tile of up to 128 columns.
struct LaneMask {
  uint32_t rows[rows_per_lane] = {all_lanes, all_lanes};

  // The elements inside range_of(row), for a tile that starts at `first_column`.
  template <class RangeOf>
  CK_DEVICE static LaneMask inside(RangeOf range_of, int first_column) {
    LaneMask mask;
    static_for<rows_per_lane>([&](int row) {
      const auto [begin, end] = range_of(row);
      mask.rows[row] = columns_between(begin - first_column, end - first_column);
    });
    return mask;
  }

  [[nodiscard]] CK_DEVICE bool has(int row, int column) const { return (rows[row] & (1U << column)) != 0; }

  // For the part of the tile that starts at this column.
  [[nodiscard]] CK_DEVICE LaneMask from(int column) const {
    return {{rows[0] >> (column / lanes_per_row), rows[1] >> (column / lanes_per_row)}};
  }
};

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

  CK_DEVICE void fill_outside(LaneMask mask, float fill) {
    static_assert(columns_per_lane <= 32, "a row's mask is one register");
    static_for<rows_per_lane, columns_per_lane>([&](int row, int column) {
      if (!mask.has(row, column)) at(row, column) = fill;
    });
  }

  // The `index`th run of `Count` columns.
  template <int Count>
  [[nodiscard]] CK_DEVICE Accumulator<Count> columns(int index) const {
    Accumulator<Count> part;
    static_for<Count / 2>([&](int i) { part.registers[i] = registers[(index * Count / 2) + i]; });
    return part;
  }
};

// 16-bit values, as the left side of a product takes them.
template <class Element, int Columns>
struct Operand {
  static constexpr int fragments = Columns / 16;
  uint32_t registers[4 * fragments];

  template <int Count>
  CK_DEVICE void set_columns(int index, const Operand<Element, Count>& part) {
    static_for<Count / 4>([&](int i) { registers[(index * Count / 4) + i] = part.registers[i]; });
  }

  CK_DEVICE void clear_outside(LaneMask mask) {
    static_for<Columns / 8, rows_per_lane, 2>([&](int pair, int row, int half) {
      if (!mask.has(row, (2 * pair) + half)) registers[(2 * pair) + row] &= 0xffff0000U >> (16 * half);
    });
  }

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

template <class Element, int Columns>
CK_DEVICE Accumulator<Columns> widen(const Operand<Element, Columns>& rounded) {
  Accumulator<Columns> values;
  static_for<Columns / 4>([&](int pair) {
    const float2 both = unpack<Element>(rounded.registers[pair]);
    values.registers[2 * pair] = both.x;
    values.registers[(2 * pair) + 1] = both.y;
  });
  return values;
}

}  // namespace ck::tile
