// A warp group's matrix products. Each call starts one batch, and `finish` waits for batches in order.
#pragma once

#include "tile/arch/sm90_wgmma.cuh"
#include "tile/warp_group/shared_tile.cuh"

namespace ck::tile {

inline constexpr int rows_per_group = warps_per_group * rows_per_warp;

template <class View>
struct Transposed {
  View view;
};

template <class View>
CK_DEVICE Transposed<View> transposed(View view) {
  return {view};
}

// A left side whose first columns are in registers.
template <class Held, class Rest>
struct PartlyHeld {
  Held held;
  Rest rest;
};

// Keeps the compiler's front end from moving a tile's arithmetic across this point. It emits no instruction,
// so it doesn't wait for loads, and the assembler still schedules freely.
template <class Tile>
CK_DEVICE void pin_tile(Tile& tile) {
  static_for<sizeof(Tile) / sizeof(uint32_t)>([&](int index) { pin(tile.registers[index]); });
}

template <class Tile>
CK_DEVICE Tile pinned(Tile tile) {
  pin_tile(tile);
  return tile;
}

namespace detail {

// The `step`th 16 terms of a sum that runs along a view's rows, or across them.
template <class Element, int Rows, int Columns, int PanelBytes>
CK_DEVICE auto along_rows(SharedView<Element, Rows, Columns, PanelBytes> view, int step) {
  return MatrixDescriptor<false, PanelBytes>{descriptor_start(view.address) +
                                             (((step / 4 * PanelBytes) + (step % 4 * 32)) / 16)};
}

template <class Element, int Rows, int Columns, int PanelBytes>
CK_DEVICE auto across_rows(SharedView<Element, Rows, Columns, PanelBytes> view, int step) {
  return MatrixDescriptor<true, PanelBytes>{descriptor_start(view.address) + (step * panel_row_bytes)};
}

// The overloads fix the shapes: a left side is 64 x K, and a right side K x N.
template <class Element, int K>
CK_DEVICE const uint32_t* left_slice(const Operand<Element, K>& a, int step) {
  return a.fragment(step);
}

template <class Element, int K, int PanelBytes>
CK_DEVICE auto left_slice(SharedView<Element, rows_per_group, K, PanelBytes> a, int step) {
  return along_rows(a, step);
}

template <class Element, int K, int PanelBytes>
CK_DEVICE auto left_slice(Transposed<SharedView<Element, K, rows_per_group, PanelBytes>> a, int step) {
  return across_rows(a.view, step);
}

template <class Element, int K, int Held, class Rest, class Step>
CK_DEVICE auto left_slice(const PartlyHeld<Operand<Element, Held>, Rest>& a, Step step) {
  if constexpr (Step::value < Held / 16) {
    return a.held.fragment(step);
  } else {
    return left_slice<Element, K - Held>(a.rest, step - (Held / 16));
  }
}

template <bool Accumulates, class Element, int N, int K, class Left, class RightSlice>
CK_DEVICE void start_product(Accumulator<N>& d, const Left& a, RightSlice right_slice) {
  if constexpr (Accumulates) pin_tile(d);
  begin_products();
  static_for<K / 16>([&](auto step) {
    constexpr bool adds = Accumulates || decltype(step)::value > 0;
    wgmma<Element, N, adds>(d.registers, left_slice<Element, K>(a, step), right_slice(step));
  });
  commit_products();
}

template <bool Accumulates, class Left, class Element, int N, int K, int PanelBytes>
CK_DEVICE void start_product(Accumulator<N>& d, const Left& a, SharedView<Element, K, N, PanelBytes> b) {
  start_product<Accumulates, Element, N, K>(d, a, [&](int step) { return across_rows(b, step); });
}

template <bool Accumulates, class Left, class Element, int N, int K, int PanelBytes>
CK_DEVICE void start_product(Accumulator<N>& d, const Left& a,
                             Transposed<SharedView<Element, N, K, PanelBytes>> b) {
  start_product<Accumulates, Element, N, K>(d, a, [&](int step) { return along_rows(b.view, step); });
}

}  // namespace detail

// d = a b
template <int N, class Left, class Right>
CK_DEVICE void multiply(Accumulator<N>& d, const Left& a, Right b) {
  detail::start_product<false>(d, a, b);
}

// d += a b
template <int N, class Left, class Right>
CK_DEVICE void multiply_add(Accumulator<N>& d, const Left& a, Right b) {
  detail::start_product<true>(d, a, b);
}

// Waits until at most `Pending` products still run. `results` are those that may be read from then on.
template <int Pending = 0, class... Tiles>
CK_DEVICE void finish(Tiles&... results) {
  await_products<Pending>();
  (pin_tile(results), ...);
}

}  // namespace ck::tile
