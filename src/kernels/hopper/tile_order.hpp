// The order in which persistent blocks take their tiles.
#pragma once

#include <algorithm>

#include "base/host_device.hpp"
#include "base/integer.hpp"

namespace ck::hopper {

// Tiles go out head by head, so that the blocks that run together share their loads in the L2 cache.
// The last heads go out rank by rank instead: their long tiles start early, and the short ones fill the gaps.
struct TileOrder {
  struct Place {
    int head;  // counted through all batches
    int rank;  // 0 is a head's longest tile
  };

  int heads = 0;
  int tiles_per_head = 0;
  int last_heads = 0;

  static constexpr TileOrder make(int heads, int tiles_per_head, int blocks, bool tiles_differ) {
    // Tiles are half the longest on average, so this many keep all blocks busy for as long as it runs.
    const int enough_tiles = blocks * 5 / 2;
    const int last_heads = tiles_differ && tiles_per_head > 0 ? ceil_div(enough_tiles, tiles_per_head) : 0;
    return {heads, tiles_per_head, std::min(last_heads, heads)};
  }

  [[nodiscard]] CK_HOST_DEVICE constexpr int size() const { return heads * tiles_per_head; }

  [[nodiscard]] CK_HOST_DEVICE constexpr Place place_of(int ticket) const {
    const int first_heads = heads - last_heads;
    const int late = ticket - (first_heads * tiles_per_head);
    if (late < 0) return {ticket / tiles_per_head, ticket % tiles_per_head};
    return {first_heads + (late % last_heads), late / last_heads};
  }
};

}  // namespace ck::hopper
