#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "base/host_device.hpp"

namespace ck::portable {

// A grid's second and third axes hold at most this many blocks on some of the hardware.
inline constexpr int64_t max_outer_axis = 65535;

// HIP counts the threads along an axis in 32 bits.
constexpr int64_t max_first_axis(int64_t block_size) { return ((int64_t{1} << 32) - 1) / block_size; }

// The grid for `blocks`. An outer axis that is too long is folded into the first, behind what is there.
// Empty where even that is too long.
constexpr std::optional<std::array<uint32_t, 3>> fold_grid(std::array<int64_t, 3> blocks,
                                                           int64_t block_size) {
  for (size_t axis = 1; axis < blocks.size(); ++axis) {
    if (blocks[axis] <= max_outer_axis) continue;
    if (blocks[0] > max_first_axis(block_size)) return std::nullopt;
    blocks[0] *= blocks[axis];
    blocks[axis] = 1;
  }
  if (blocks[0] > max_first_axis(block_size)) return std::nullopt;
  return std::array{static_cast<uint32_t>(blocks[0]), static_cast<uint32_t>(blocks[1]),
                    static_cast<uint32_t>(blocks[2])};
}

// The place among `blocks` of the block at `index` in their folded grid.
CK_HOST_DEVICE constexpr std::array<int, 3> unfold_index(std::array<uint32_t, 3> index,
                                                         std::array<int, 3> blocks) {
  if (blocks[1] > max_outer_axis || blocks[2] > max_outer_axis) {
    uint32_t folded = index[0] / blocks[0];
    index[0] %= blocks[0];
    if (blocks[1] > max_outer_axis) {
      index[1] = folded % blocks[1];
      folded /= blocks[1];
    }
    index[2] += folded;
  }
  return {static_cast<int>(index[0]), static_cast<int>(index[1]), static_cast<int>(index[2])};
}

}  // namespace ck::portable
