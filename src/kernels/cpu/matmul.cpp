#include "kernels/cpu/matmul.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/matmul.cpp"
#include <hwy/foreach_target.h>  // NOLINT(misc-header-include-cycle): it compiles this file once per target

#include "kernels/cpu/vector.hpp"

HWY_BEFORE_NAMESPACE();
namespace ck::cpu::HWY_NAMESPACE {
namespace {

// A block's sums, one row of b and one element of a must all stay in registers.
constexpr int vectors_for(int rows) {
  constexpr int registers = HWY_ARCH_ARM_A64 || lanes == 16 ? 32 : 16;
  return std::min((registers - 1) / (rows + 1), 4);
}

struct Product {
  LeftFactor a;
  Matrix b;
  float scale;
  Update update;
  Matrix c;
};

template <int Rows, int Vectors>
HWY_INLINE void multiply_block(const Product& product, int first_row, int first_column) {
  Vector sums[Rows][Vectors];
  HWY_UNROLL(8) for (int i = 0; i < Rows; ++i) {
    HWY_UNROLL(8) for (int j = 0; j < Vectors; ++j) sums[i][j] = hn::Zero(floats);
  }

  const float* a = product.a.data + (first_row * product.a.row_stride);
  const float* b = product.b.data + first_column;
  HWY_UNROLL(2) for (int steps = product.b.rows; steps > 0; --steps) {
    HWY_UNROLL(8) for (int i = 0; i < Rows; ++i) {
      const Vector factor = hn::Set(floats, a[i * product.a.row_stride]);
      HWY_UNROLL(8) for (int j = 0; j < Vectors; ++j) {
        sums[i][j] = hn::MulAdd(factor, hn::Load(floats, b + (j * lanes)), sums[i][j]);
      }
    }
    a += product.a.column_stride;
    b += product.b.stride;
  }

  const Vector scale = hn::Set(floats, product.scale);
  const bool adds = product.update == Update::add;
  const Matrix c = product.c;
  HWY_UNROLL(8) for (int i = 0; i < Rows; ++i) {
    HWY_UNROLL(8) for (int j = 0; j < Vectors; ++j) {
      float* to = c.row(first_row + i) + first_column + (j * lanes);
      const Vector before = adds ? hn::Load(floats, to) : hn::Zero(floats);
      hn::Store(hn::MulAdd(sums[i][j], scale, before), floats, to);
    }
  }
}

// Goes down one panel of columns at a time, whose part of b stays in the first cache. Narrower panels take
// the columns that are left.
template <int Rows, int Vectors = vectors_for(Rows)>
HWY_NOINLINE void multiply_band(const Product& product, int first_row, int end_row, int column) {
  for (; column + ((Vectors - 1) * lanes) < product.c.columns; column += Vectors * lanes) {
    for (int row = first_row; row < end_row; row += Rows) multiply_block<Rows, Vectors>(product, row, column);
  }
  if constexpr (Vectors > 1) {
    if (column < product.c.columns) multiply_band<Rows, Vectors - 1>(product, first_row, end_row, column);
  }
}

// The rows from `first_row` on, in as many blocks of `Rows` as fit, and then in a shorter one.
template <int Rows>
HWY_INLINE void multiply_bands(const Product& product, int first_row) {
  const int end_row = product.c.rows - ((product.c.rows - first_row) % Rows);
  if (end_row > first_row) multiply_band<Rows>(product, first_row, end_row, 0);
  if constexpr (Rows > 1) multiply_bands<Rows - 1>(product, end_row);
}

void multiply(const LeftFactor& a, const Matrix& b, float scale, Update update, const Matrix& c) {
  multiply_bands<register_rows>({a, b, scale, update, c}, 0);
}

// The dot products of one row with `Count` rows of b.
template <int Count>
HWY_INLINE void dot_rows(const float* row, const Matrix& b, int first, float scale, float* dots) {
  Vector sums[Count];
  HWY_UNROLL(8) for (int j = 0; j < Count; ++j) sums[j] = hn::Zero(floats);
  for (int column = 0; column < b.columns; column += lanes) {
    const Vector factor = hn::Load(floats, row + column);
    HWY_UNROLL(8) for (int j = 0; j < Count; ++j) {
      sums[j] = hn::MulAdd(factor, hn::Load(floats, b.row(first + j) + column), sums[j]);
    }
  }
  HWY_UNROLL(8) for (int j = 0; j < Count; ++j) {
    dots[first + j] = scale * hn::GetLane(hn::SumOfLanes(floats, sums[j]));
  }
}

void multiply_rows(const Matrix& a, const Matrix& b, float scale, const Matrix& c) {
  constexpr int together = 8;
  int j = 0;
  for (; j + together <= b.rows; j += together) {
    for (int i = 0; i < a.rows; ++i) dot_rows<together>(a.row(i), b, j, scale, c.row(i));
  }
  for (; j < b.rows; ++j) {
    for (int i = 0; i < a.rows; ++i) dot_rows<1>(a.row(i), b, j, scale, c.row(i));
  }
}

}  // namespace
}  // namespace ck::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ck::cpu {

HWY_EXPORT(multiply);
HWY_EXPORT(multiply_rows);

void multiply(const LeftFactor& a, const Matrix& b, float scale, Update update, const Matrix& c) {
  HWY_DYNAMIC_DISPATCH(multiply)(a, b, scale, update, c);
}

void multiply_rows(const Matrix& a, const Matrix& b, float scale, const Matrix& c) {
  HWY_DYNAMIC_DISPATCH(multiply_rows)(a, b, scale, c);
}

}  // namespace ck::cpu
#endif
