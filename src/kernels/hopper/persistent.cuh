// What the persistent attention kernels share: tiles of positions, and the list of instances.
#pragma once

#include <array>
#include <bit>

#include "base/integer.hpp"
#include "base/static_ford.hpp"
#include "kernels/hopper/fmha_instances.hpp"
#include "ops/fmha/visibility.hpp"
#include "tile/arch/nvidia.cuh"

namespace ck::hopper {

// A struct of ints that every lane has read alike, moved to scalar registers.
template <class Ints>
CK_DEVICE Ints uniform_fields(const Ints& ints) {
  auto fields = std::bit_cast<std::array<int, sizeof(Ints) / sizeof(int)>>(ints);
  static_for<sizeof(Ints) / sizeof(int)>([&](int field) { fields[field] = tile::uniform(fields[field]); });
  return std::bit_cast<Ints>(fields);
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
