#pragma once

#include "tile/wave/global_matrix.hpp"

namespace ck::wave {

// Adds the transpose of `terms` to the corner of `sums`, atomically. Lanes lie along the rows of an
// accumulator, so the transpose is what makes them write neighbours.
//
// Memory takes atomics slowly, and a burst of them stalls a wave. So a call adds only one of `Parts` parts,
// and the caller does other work between them.
template <int Parts, int Rows, int Columns>
CK_DEVICE void add_transposed_part(const GlobalMatrix<float>& sums, const Accumulator<Rows, Columns>& terms,
                                   int part) {
  using Terms = Accumulator<Rows, Columns>;
  constexpr int count = Rows * Columns / tile::warp_size / Parts;
  static_assert(count * Parts * tile::warp_size == Rows * Columns);
  // Calls f(row, column, term), with the place counted from that of this lane's first term.
  const auto for_each_term = [&](auto f) {
    static_for<count>([&](int i) {
      const int index = (part * count) + i;
      const int down = index % Terms::height;
      const int value = index / Terms::height % Terms::values_per_fragment;
      const int across = index / Terms::height / Terms::values_per_fragment;
      f((across * fragment_size) + tile::lane_column(value) - tile::lane_column(0),
        (down * fragment_size) + tile::lane_row(tile::row_slot(value)) - tile::lane_row(0),
        terms.fragments[down][across][value]);
    });
  };
  const GlobalMatrix<float> own = sums.from(tile::lane_column(0), tile::lane_row(0));
  if (sums.column_stride == 1 && sums.contains(Columns - 1, Rows - 1)) {
    for_each_term([&](int row, int column, float term) { tile::atomic_add(own.at(row, 0) + column, term); });
  } else {
    for_each_term([&](int row, int column, float term) {
      if (own.contains(row, column)) tile::atomic_add(own.at(row, column), term);
    });
  }
}

}  // namespace ck::wave
