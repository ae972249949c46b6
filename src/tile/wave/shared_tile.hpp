// Matrices of 16-bit elements in shared memory, swizzled so that no access has a bank conflict.
#pragma once

#include <numeric>

#include "tile/wave/register_tile.hpp"

namespace ck::wave {

// A shared tile, read as its transpose.
template <class Tile>
struct Transposed {
  using Element = Tile::Element;
  static constexpr int rows = Tile::columns;
  static constexpr int columns = Tile::rows;

  template <Side Place>
  [[nodiscard]] CK_DEVICE tile::Operand fragment(int i, int j) const {
    return tile::load_transposed_operand<Place>(original.locator(j, i));
  }

  Tile original;
};

// A tile with rows of `Pitch` elements, or a part of one that starts on a fragment.
template <class ElementType, int Rows, int Columns, int Pitch = Columns>
class SharedTile {
 public:
  using Element = ElementType;
  static constexpr int rows = Rows;
  static constexpr int columns = Columns;
  static constexpr int row_bytes = 2 * Pitch;
  static constexpr int bytes = Rows * row_bytes;
  // The swizzle keeps each byte within an aligned span of this many.
  static constexpr int span = std::gcd(row_bytes, 128);

  // `offset` counts bytes from the start of the block's shared memory.
  CK_DEVICE explicit SharedTile(int offset, int first_column = 0)
      : offset_(offset), first_column_(first_column) {}

  // The tile that lies `index` tiles further on.
  [[nodiscard]] CK_DEVICE SharedTile stage(int index) const { return SharedTile(offset_ + (index * bytes)); }

  template <int Count>
  [[nodiscard]] CK_DEVICE auto rows_from(int first) const {
    return SharedTile<Element, Count, Columns, Pitch>(offset_ + (first * row_bytes), first_column_);
  }

  template <int Count>
  [[nodiscard]] CK_DEVICE auto columns_from(int first) const {
    return SharedTile<Element, Rows, Count, Pitch>(offset_, first_column_ + first);
  }

  [[nodiscard]] CK_DEVICE Transposed<SharedTile> transposed() const { return {*this}; }

  // Gives the address of (row, column), counted from the corner of a fragment. What differs between lanes
  // is kept apart from what the compiler knows, so that a few registers address all fragments.
  [[nodiscard]] CK_DEVICE auto locator(int down, int across) const {
    const int corner = 2 * (first_column_ + (across * fragment_size));
    const int known = (down * fragment_size * row_bytes) + (corner & -span);
    return [=, offset = offset_](int row, int column) -> uint32_t {
      const int own = ((row * row_bytes) + (2 * column)) ^ tile::swizzle<span>(row);
      return tile::shared_base() + offset + (own ^ (corner & (span - 1))) + known;
    };
  }

  template <Side Place>
  [[nodiscard]] CK_DEVICE tile::Operand fragment(int down, int across) const {
    return tile::load_operand<Place>(locator(down, across));
  }

  CK_DEVICE void store(const RegisterTile<Element, Rows, Columns, Side::left>& values) const {
    static_for<Rows / fragment_size, Columns / fragment_size>([&](int down, int across) {
      tile::store_operand(values.fragments[down][across], locator(down, across));
    });
  }

 private:
  int offset_;
  int first_column_;
};

}  // namespace ck::wave
