// Products of many small matrices at once, each in a lane of its own.
#pragma once

#include "dispatch/kernel_key.hpp"
#include "kernels/cpu/matrix.hpp"

namespace ck::cpu {

// Matrices of one shape. A row of `elements` holds the same element of them all.
struct Stack {
  Matrix elements;
  int row_step = 0;  // these two count rows of `elements`
  int column_step = 0;

  [[nodiscard]] float* at(int row, int column) const {
    return elements.row((row * row_step) + (column * column_step));
  }

  // The first `length` elements of one row of every matrix.
  [[nodiscard]] Matrix row(int index, int length) const {
    return {at(index, 0), length, elements.columns, column_step * elements.stride};
  }
};

// c = a b, for each matrix of c.
void multiply_stacks(const Stack& a, const Stack& b, Extent3 size, const Stack& c);

}  // namespace ck::cpu
