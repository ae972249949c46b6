#include "kernels/cpu/stack_products.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/stack_products.cpp"
#include <hwy/foreach_target.h>  // NOLINT(misc-header-include-cycle): it compiles this file once per target

#include "kernels/cpu/vector.hpp"

HWY_BEFORE_NAMESPACE();
namespace ck::cpu::HWY_NAMESPACE {
namespace {

// One vector of matrices, from `lane` on.
struct Products {
  Stack a, b, c;
  Extent3 size;
  int lane;
};

template <int Rows, int Columns>
HWY_INLINE void multiply_block(const Products& products, int row, int column) {
  const auto& [a, b, c, size, lane] = products;
  Vector sums[Rows][Columns];
  HWY_UNROLL(4) for (int i = 0; i < Rows; ++i) {
    HWY_UNROLL(4) for (int j = 0; j < Columns; ++j) sums[i][j] = hn::Zero(floats);
  }
  for (int term = 0; term < size.k; ++term) {
    HWY_UNROLL(4) for (int i = 0; i < Rows; ++i) {
      const Vector factor = hn::Load(floats, a.at(row + i, term) + lane);
      HWY_UNROLL(4) for (int j = 0; j < Columns; ++j) {
        sums[i][j] = hn::MulAdd(factor, hn::Load(floats, b.at(term, column + j) + lane), sums[i][j]);
      }
    }
  }
  HWY_UNROLL(4) for (int i = 0; i < Rows; ++i) {
    HWY_UNROLL(4)
    for (int j = 0; j < Columns; ++j) hn::Store(sums[i][j], floats, c.at(row + i, column + j) + lane);
  }
}

template <int Rows>
HWY_NOINLINE void multiply_band(const Products products, int row) {
  constexpr int width = vectors_for(4);
  int column = 0;
  for (; column + width <= products.size.n; column += width)
    multiply_block<Rows, width>(products, row, column);
  for (; column < products.size.n; ++column) multiply_block<Rows, 1>(products, row, column);
}

void multiply_stacks(const Stack& a, const Stack& b, Extent3 size, const Stack& c) {
  for (Products products{a, b, c, size, 0}; products.lane < c.elements.columns; products.lane += lanes) {
    int row = 0;
    for (; row + 4 <= size.m; row += 4) multiply_band<4>(products, row);
    for (; row < size.m; ++row) multiply_band<1>(products, row);
  }
}

}  // namespace
}  // namespace ck::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ck::cpu {

HWY_EXPORT(multiply_stacks);

void multiply_stacks(const Stack& a, const Stack& b, Extent3 size, const Stack& c) {
  HWY_DYNAMIC_DISPATCH(multiply_stacks)(a, b, size, c);
}

}  // namespace ck::cpu
#endif
