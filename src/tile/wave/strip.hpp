// Turns a wave's sums from the order of its matrix unit into runs of neighbours, through shared memory.
#pragma once

#include "tile/wave/float_product.hpp"

namespace ck::wave {

inline constexpr int run_length = 8;
using Run = std::array<float, run_length>;

// The 16 rows of one row of fragments.
class Strip {
 public:
  static constexpr int columns = 64;
  static constexpr int bytes = fragment_size * (columns + 4) * sizeof(float);

  CK_DEVICE explicit Strip(int offset) : offset_(offset) {}

  template <int Rows>
  CK_DEVICE void store(const Accumulator<Rows, columns>& sums, int down) const {
    constexpr int values = Accumulator<Rows, columns>::values_per_fragment;
    constexpr int neighbours = tile::neighbours_per_lane;
    static_for<columns / fragment_size, values / neighbours>([&](int across, int group) {
      const int first = group * neighbours;
      tile::Vector<float, neighbours> vector;
      static_for<neighbours>([&](int i) { vector[i] = sums.fragments[down][across][first + i]; });
      tile::store_shared(address(tile::lane_row(tile::row_slot(first)), across * fragment_size) +
                             (tile::lane_column(first) * 4),
                         vector);
    });
  }

  template <int Rows>
  CK_DEVICE void store(const FloatAccumulator<Rows, columns>& sums, int down) const {
    constexpr int width = columns / fragment_size;
    static_for<std::tuple_size_v<FloatFragment::Sums>>([&](int value) {
      tile::Vector<float, width> vector;
      static_for<width>([&](int across) { vector[across] = sums.fragments[down][across][value]; });
      tile::store_shared(address(FloatFragment::row(value), FloatFragment::column(value) * width), vector);
    });
  }

  [[nodiscard]] CK_DEVICE Run load(int row, int column) const {
    const uint32_t first = address(row, column);
    return std::bit_cast<Run>(std::array{tile::load_shared<tile::Chunk>(first),
                                         tile::load_shared<tile::Chunk>(first + sizeof(tile::Chunk))});
  }

 private:
  // A gap of one chunk in the middle of each row keeps both the stores and the loads on different banks.
  [[nodiscard]] CK_DEVICE uint32_t address(int row, int column) const {
    return tile::shared_base() + offset_ + (row * (bytes / fragment_size)) + (4 * column) +
           (column / 32 * 16);
  }

  int offset_;
};

// Which row of the sums is a row of a strip.
template <int Rows, int Columns>
CK_DEVICE int row_of(const Accumulator<Rows, Columns>& /*sums*/, int strip, int row) {
  return (strip * fragment_size) + row;
}

template <int Rows, int Columns>
CK_DEVICE int row_of(const FloatAccumulator<Rows, Columns>& sums, int strip, int row) {
  return (row * sums.height) + strip;
}

// The column at which all of this lane's runs begin.
CK_DEVICE int run_column() { return tile::lane_index() * run_length % Strip::columns; }

// Calls f(row, run) for this lane's runs. The whole block calls it, and the waves' strips take the
// start of its shared memory. The loop stays rolled, since `f` may be long.
template <class Sums, class Function>
CK_DEVICE void for_each_run(const Sums& sums, Function f) {
  constexpr int lanes_per_row = Strip::columns / run_length;
  const Strip strip(tile::warp_index() * Strip::bytes);
  CK_ROLLED
  for (int down = 0; down < Sums::height; ++down) {
    tile::sync_block();
    static_for<Sums::height>([&](int each) {
      if (each == down) strip.store(sums, each);
    });
    tile::sync_block();
    for (int first = 0; first < fragment_size; first += tile::warp_size / lanes_per_row) {
      const int row = first + (tile::lane_index() / lanes_per_row);
      f(row_of(sums, down, row), strip.load(row, run_column()));
    }
  }
}

}  // namespace ck::wave
