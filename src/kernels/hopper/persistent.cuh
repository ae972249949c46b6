// What the persistent attention kernels share: tickets, and tiles of positions.
#pragma once

#include "base/integer.hpp"
#include "base/static_ford.hpp"
#include "kernels/hopper/fmha_instances.hpp"
#include "ops/fmha/visibility.hpp"
#include "tile/arch/nvidia.cuh"

namespace ck::hopper {

// A block's first ticket is its own index. It draws the others from `counter`, or in turn without one.
CK_DEVICE int next_ticket(int ticket, int* counter) {
  return static_cast<int>(gridDim.x) + (counter != nullptr ? atomicAdd(counter, 1) : ticket);
}

// The tiles that hold `positions`. Where there are none it is one tile past the end of the tensor: that
// loads as zeros and is masked, so the kernels need no case for a tile without work.
template <int TileLength>
CK_DEVICE fmha::Range tiles_holding(fmha::Range positions, int length) {
  if (!positions.empty()) return {positions.begin / TileLength, ceil_div(positions.end, TileLength)};
  const int past_end = (length / TileLength) + 1;
  return {past_end, past_end + 1};
}

// The tiles that lie wholly inside `positions`.
template <int TileLength>
CK_DEVICE fmha::Range tiles_inside(fmha::Range positions) {
  return {ceil_div(positions.begin, TileLength), positions.end / TileLength};
}

// Calls f(Element{}, dtype, number<index>{}) for each instance of a table with `Tilings` rows.
template <size_t Tilings, class Function>
void for_each_instance(Function f) {
  static_for<Tilings>([&](auto index) {
    f(tile::fp16{}, DataType::fp16, index);
    f(tile::bf16{}, DataType::bf16, index);
  });
}

}  // namespace ck::hopper
