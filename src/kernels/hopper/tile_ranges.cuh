// From ranges of positions to ranges of tiles.
#pragma once

#include "base/integer.hpp"
#include "ops/fmha/visibility.hpp"
#include "tile/arch/nvidia.cuh"

namespace ck::hopper {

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

}  // namespace ck::hopper
