#pragma once

#include <array>
#include <cstring>

#include "kernels/cpu/matrix.hpp"

namespace ck::cpu {

inline constexpr int transpose_side = 4;

// Moves whole squares, so both matrices need room for a multiple of transpose_side rows.
// Every processor has vectors of four floats, and wider ones would gain little.
inline void transpose(const Matrix from, const Matrix to) {
  using Quad = float __attribute__((vector_size(transpose_side * sizeof(float))));
  using Square = std::array<Quad, transpose_side>;
  const auto riffle = [](const Square& rows) {
    return Square{__builtin_shufflevector(rows[0], rows[2], 0, 4, 1, 5),
                  __builtin_shufflevector(rows[0], rows[2], 2, 6, 3, 7),
                  __builtin_shufflevector(rows[1], rows[3], 0, 4, 1, 5),
                  __builtin_shufflevector(rows[1], rows[3], 2, 6, 3, 7)};
  };
  for (int row = 0; row < from.rows; row += transpose_side) {
    for (int column = 0; column < from.columns; column += transpose_side) {
      Square square;
      for (int i = 0; i < transpose_side; ++i)
        std::memcpy(&square[i], from.row(row + i) + column, sizeof(Quad));
      square = riffle(riffle(square));
      for (int i = 0; i < transpose_side; ++i)
        std::memcpy(to.row(column + i) + row, &square[i], sizeof(Quad));
    }
  }
}

}  // namespace ck::cpu
