// The ways in which a warp's lanes read and write its 16 rows of a matrix, at any strides and alignment.
#pragma once

#include "ops/gemm/arguments.hpp"
#include "tile/arch/sm90_global.cuh"
#include "tile/arch/sm90_shared.cuh"
#include "tile/warp_group/product.cuh"

namespace ck::hopper {

using Panel = tile::Accumulator<tile::panel_columns>;

// Registers can't be indexed at run time.
template <int Columns>
CK_DEVICE Panel panel_of(const tile::Accumulator<Columns>& sums, int index) {
  Panel panel = sums.template columns<tile::panel_columns>(0);
  static_for<(Columns / tile::panel_columns) - 1>([&](int before) {
    if (index == before + 1) panel = tile::pinned(sums.template columns<tile::panel_columns>(before + 1));
  });
  return panel;
}

// The elements of a matrix from one corner on, of which `rows` and `columns` exist.
template <class Stored>
struct Patch {
  Stored* corner;
  int64_t row_stride;
  int64_t column_stride;
  int rows;
  int columns;

  CK_DEVICE Patch(const gemm::Matrix& matrix, int64_t offset, Range row_range, Range column_range)
      : corner(matrix.at<Stored>(row_range.begin, column_range.begin) + offset),
        row_stride(matrix.row_stride),
        column_stride(matrix.column_stride),
        rows(row_range.size()),
        columns(column_range.size()) {}

  [[nodiscard]] CK_DEVICE bool has(int row, int column) const { return row < rows && column < columns; }
  [[nodiscard]] CK_DEVICE Stored* at(int row, int column) const {
    return corner + (row * row_stride) + (column * column_stride);
  }

  // From the start of that panel on.
  [[nodiscard]] CK_DEVICE Patch panel(int index) const {
    Patch rest = *this;
    rest.corner = at(0, index * tile::panel_columns);
    rest.columns -= index * tile::panel_columns;
    return rest;
  }

  // Whether each two neighbouring columns can be moved as one.
  [[nodiscard]] CK_DEVICE bool has_pairs() const {
    const auto first = reinterpret_cast<uintptr_t>(corner) / sizeof(Stored);
    return column_stride == 1 && ((first | row_stride | columns) & 1) == 0;
  }

  // Whether each four neighbouring rows can.
  [[nodiscard]] CK_DEVICE bool has_quads_of_rows() const {
    const auto first = reinterpret_cast<uintptr_t>(corner) / sizeof(Stored);
    return row_stride == 1 && ((first | column_stride | rows) & 3) == 0;
  }

  // Calls f(row, column, address, whether it exists) for every `Width`th of this lane's elements of a panel.
  template <int Width, class Function>
  CK_DEVICE void for_own(Function f) const {
    const int64_t step = Width == 2 ? 1 : column_stride;
    static_for<tile::rows_per_lane>([&](int row) {
      Stored* address = at(tile::row_in_warp(row), tile::column_in_warp(0));
      const int left = tile::row_in_warp(row) < rows ? columns - tile::column_in_warp(0) : 0;
      static_for<Panel::columns_per_lane / 2>([&](int pair) {
        f(row, 2 * pair, address, 8 * pair < left);
        if constexpr (Width == 1) f(row, (2 * pair) + 1, address + step, (8 * pair) + 1 < left);
        address += 8 * step;
      });
    });
  }
};

// Brings the first `Columns` of contiguous rows into the L2 cache.
template <int Columns, class Stored>
CK_DEVICE void prefetch(const Patch<Stored>& patch) {
  constexpr int per_line = 128 / sizeof(Stored);
  const int row = tile::lane_index() % tile::rows_per_warp;
#pragma unroll 1
  for (int first = 0; first < Columns; first += 2 * per_line) {
    const int column = first + (tile::lane_index() / tile::rows_per_warp * per_line);
    tile::prefetch_line_if(patch.has(row, column), patch.at(row, column));
  }
}

// panel += factor * patch
template <class Stored>
CK_DEVICE void add_scaled(Panel& panel, float factor, const Patch<Stored>& patch) {
  if (patch.has_pairs()) {
    patch.template for_own<2>([&](int row, int column, const Stored* from, bool exists) {
      const float2 pair = tile::load_pair_if(exists, from);
      panel.at(row, column) += factor * pair.x;
      panel.at(row, column + 1) += factor * pair.y;
    });
  } else {
    patch.template for_own<1>([&](int row, int column, const Stored* from, bool exists) {
      panel.at(row, column) += factor * tile::load_as_float_if(exists, from);
    });
  }
}

CK_DEVICE void write(const Patch<float>& patch, Panel& panel) {
  if (patch.has_pairs()) {
    patch.for_own<2>([&](int row, int column, float* to, bool exists) {
      tile::store_pair_if(exists, to, panel.at(row, column), panel.at(row, column + 1));
    });
  } else {
    patch.for_own<1>([&](int row, int column, float* to, bool exists) {
      tile::store_element_if(exists, to, panel.at(row, column));
    });
  }
}

// Slower than through staging memory.
template <class Element>
CK_DEVICE void write(const Patch<Element>& patch, Panel& panel) {
  if (patch.has_pairs()) {
    patch.template for_own<2>([&](int row, int column, Element* to, bool exists) {
      const uint32_t pair = tile::pack<Element>(panel.at(row, column), panel.at(row, column + 1));
      tile::store_element_if(exists, reinterpret_cast<float*>(to), __uint_as_float(pair));
    });
  } else {
    patch.template for_own<1>([&](int row, int column, Element* to, bool exists) {
      tile::store_element_if(exists, reinterpret_cast<uint16_t*>(to),
                             static_cast<uint16_t>(tile::pack<Element>(panel.at(row, column), 0)));
    });
  }
}

// Up to two panels of a warp's rows in shared memory, on their way to where the copy engine can't write.
class StagedRows {
 public:
  CK_DEVICE explicit StagedRows(uint32_t address) : address_(address) {}

  CK_DEVICE void write(const Patch<uint16_t>& patch) const {
    if (patch.column_stride == 1) {
      write_rows(patch);
    } else if (patch.has_quads_of_rows()) {
      write_columns(patch);
    } else {
      write_elements(patch);
    }
  }

 private:
  static constexpr int half_warp = tile::warp_size / 2;

  // Half a warp takes a row: the aligned chunks of 16 bytes, and then the elements before and after them.
  CK_DEVICE void write_rows(const Patch<uint16_t>& patch) const {
    const int lane = tile::lane_index() % half_warp;
    int row = tile::lane_index() / half_warp * 8;
    uint16_t* start = patch.corner + (row * patch.row_stride);
#pragma unroll 1
    for (int turn = 0; turn < 8; ++turn, ++row, start += patch.row_stride) {
      const int width = row < patch.rows ? patch.columns : 0;
      const int head = static_cast<int>(-reinterpret_cast<uintptr_t>(start) % 16 / 2);
      const int first = head + (8 * lane);
      const int edge = lane < 8 ? lane : head + (std::max(width - head, 0) & ~7) + (lane - 8);
      const uint16_t element = tile::load_shared_element(address_of(row, edge));
      tile::store_chunk_if(first + 8 <= width, start + first, chunk_from(row, first));
      tile::store_element_if(edge < width && (lane >= 8 || edge < head), start + edge, element);
    }
  }

  // A transposing load gives a lane two rows of each quarter, and these are chosen to make four in a row.
  CK_DEVICE void write_columns(const Patch<uint16_t>& patch) const {
    const int lane = tile::lane_index();
    const int named_row = (lane % 8 / 2 * 4) + (lane / 8 % 2 * 2) + (lane % 2);
    const int row = lane % 4 * 4;
    const int columns = row < patch.rows ? patch.columns - (lane / 4) : 0;
    uint16_t* to = patch.corner + row + (lane / 4 * patch.column_stride);
#pragma unroll 2
    for (int first = 0; first < patch.columns; first += half_warp) {
      uint32_t pairs[4];
      tile::load_transposed_quarters(pairs, address_of(named_row, first + (lane / half_warp * 8)));
      static_for<2>([&](int octet) {
        tile::store_pair_if(first + (8 * octet) < columns, reinterpret_cast<float*>(to),
                            __uint_as_float(pairs[2 * octet]), __uint_as_float(pairs[(2 * octet) + 1]));
        to += 8 * patch.column_stride;
      });
    }
  }

  CK_DEVICE void write_elements(const Patch<uint16_t>& patch) const {
    const int row = tile::lane_index() % half_warp;
#pragma unroll 1
    for (int even = 0; even < patch.columns; even += 2) {
      const int column = even + (tile::lane_index() / half_warp);
      tile::store_element_if(patch.has(row, column), patch.at(row, column),
                             tile::load_shared_element(address_of(row, column)));
    }
  }

  // Eight elements from any column on.
  [[nodiscard]] CK_DEVICE uint4 chunk_from(int row, int column) const {
    const uint4 low = tile::load_shared_chunk(address_of(row, column & ~7));
    const uint4 high = tile::load_shared_chunk(address_of(row, (column & ~7) + 8));
    uint32_t words[]{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
    static_for<6>([&](int i) { words[i] = (column & 4) != 0 ? words[i + 2] : words[i]; });
    static_for<5>([&](int i) { words[i] = (column & 2) != 0 ? words[i + 1] : words[i]; });
    const auto word = [&](int i) { return __funnelshift_r(words[i], words[i + 1], column % 2 * 16); };
    return {word(0), word(1), word(2), word(3)};
  }

  // Columns past the second panel wrap around.
  [[nodiscard]] CK_DEVICE uint32_t address_of(uint32_t row, uint32_t column) const {
    const uint32_t line = (column / tile::panel_columns % 2 * tile::rows_per_warp) + row;
    return address_ + (line * tile::panel_row_bytes) + ((column % tile::panel_columns * 2) ^ (row % 8 * 16));
  }

  uint32_t address_;
};

}  // namespace ck::hopper
