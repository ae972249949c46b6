// A matrix in global memory, with any strides and any alignment of its elements.
#pragma once

#include <bit>

#include "tile/wave/register_tile.hpp"

namespace ck::wave {

// Two chunks of floats, rounded into one.
template <class Element>
CK_DEVICE tile::Chunk rounded_chunk(const tile::Chunk& low, const tile::Chunk& high) {
  const auto values = std::bit_cast<std::array<float, 8>>(std::array{low, high});
  tile::Chunk chunk;
  static_for<4>(
      [&](int word) { chunk.words[word] = tile::pack<Element>(values[2 * word], values[(2 * word) + 1]); });
  return chunk;
}

// `Value` is uint16_t for the bits of fp16 and bf16, float, or a byte.
template <class Value>
struct GlobalMatrix {
  static constexpr int chunk_size = sizeof(tile::Chunk) / sizeof(Value);
  using Values = std::array<Value, chunk_size>;

  Value* data;
  int64_t row_stride;
  int64_t column_stride;
  int rows;
  int columns;

  // What lies below and to the right of a corner, which may be outside.
  [[nodiscard]] CK_DEVICE GlobalMatrix from(int row, int column = 0) const {
    return {at(row, column), row_stride, column_stride, rows - row, columns - column};
  }

  [[nodiscard]] CK_DEVICE GlobalMatrix transposed() const {
    return {data, column_stride, row_stride, columns, rows};
  }

  [[nodiscard]] CK_DEVICE bool contains(int row, int column) const { return row < rows && column < columns; }

  [[nodiscard]] CK_DEVICE Value* at(int row, int column) const {
    return data + (row * row_stride) + (column * column_stride);
  }

  // Whether every row consists of whole, aligned chunks.
  [[nodiscard]] CK_DEVICE bool is_chunked() const {
    return column_stride == 1 && (row_stride | columns) % chunk_size == 0 &&
           reinterpret_cast<uintptr_t>(data) % sizeof(tile::Chunk) == 0;
  }

  // `column` is a multiple of the chunk's size. What lies outside the matrix reads as zero.
  [[nodiscard]] CK_DEVICE tile::Chunk read(int row, int column) const {
    if (!is_chunked()) return gather(row, column);
    return contains(row, column) ? tile::load_global<tile::Chunk>(at(row, column)) : tile::Chunk{};
  }

  [[nodiscard]] CK_DEVICE tile::Chunk gather(int row, int column) const {
    Values values{};
    static_for<chunk_size>([&](int i) {
      if (contains(row, column + i)) values[i] = tile::load_global<Value>(at(row, column + i));
    });
    return std::bit_cast<tile::Chunk>(values);
  }

  // What lies outside the matrix is left out.
  CK_DEVICE void write(int row, int column, const tile::Chunk& chunk) const {
    if (is_chunked()) {
      if (contains(row, column)) tile::store_global(at(row, column), chunk);
      return;
    }
    const auto values = std::bit_cast<Values>(chunk);
    static_for<chunk_size>([&](int i) {
      if (contains(row, column + i)) tile::store_global(at(row, column + i), values[i]);
    });
  }
};

}  // namespace ck::wave
