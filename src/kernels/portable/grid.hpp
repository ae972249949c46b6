#pragma once

#include <array>
#include <cstdint>
#include <optional>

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

}  // namespace ck::portable
