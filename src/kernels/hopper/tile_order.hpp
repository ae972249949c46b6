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

  // The last heads hold at least `last_tiles`, which is 0 where all tiles are alike.
  static constexpr TileOrder make(int heads, int tiles_per_head, int last_tiles) {
    return {heads, tiles_per_head, std::min(ceil_div(last_tiles, std::max(tiles_per_head, 1)), heads)};
  }

  [[nodiscard]] CK_HOST_DEVICE constexpr int size() const { return heads * tiles_per_head; }

  [[nodiscard]] CK_HOST_DEVICE constexpr bool is_among_last_heads(int ticket) const {
    return ticket >= (heads - last_heads) * tiles_per_head;
  }

  [[nodiscard]] CK_HOST_DEVICE constexpr Place place_of(int ticket) const {
    if (!is_among_last_heads(ticket)) return {ticket / tiles_per_head, ticket % tiles_per_head};
    const int first_heads = heads - last_heads;
    const int late = ticket - (first_heads * tiles_per_head);
    return {first_heads + (late % last_heads), late / last_heads};
  }
};

}  // namespace ck::hopper
