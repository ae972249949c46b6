// The order in which persistent blocks take their tiles.
#pragma once

#include <algorithm>

#include "base/host_device.hpp"
#include "base/integer.hpp"

namespace ck::hopper {

struct OrderRules {
  int abreast = 1;              // how many heads go out together
  int last_tiles = 0;           // the least that the last heads hold; 0 where all tiles are alike
  bool shortest_first = false;  // in the heads before the last
};

// Tiles go out a few heads at a time, rank by rank, so that the blocks that run together share their loads in
// the L2 cache. The last heads all go together: their long tiles start early, and the short ones fill the
// gaps.
struct TileOrder {
  struct Place {
    int head;
    int rank;  // 0 is a head's longest tile
  };

  int heads = 0;
  int ranks = 0;  // tiles in each head
  int abreast = 1;
  int last_heads = 0;
  bool shortest_first = false;

  CK_HOST_DEVICE static constexpr TileOrder make(int heads, int ranks, OrderRules rules) {
    const int abreast = std::max(std::min(rules.abreast, heads), 1);
    return {heads, ranks, abreast,
            std::min(round_up(ceil_div(rules.last_tiles, std::max(ranks, 1)), abreast), heads),
            rules.shortest_first};
  }

  [[nodiscard]] CK_HOST_DEVICE constexpr bool is_among_last_heads(int ticket) const {
    return ticket >= (heads - last_heads) * ranks;
  }

  [[nodiscard]] CK_HOST_DEVICE constexpr bool is_reversed_at(int ticket) const {
    return shortest_first && !is_among_last_heads(ticket);
  }

  [[nodiscard]] CK_HOST_DEVICE constexpr Place place_of(int ticket) const {
    // Only the first few may be fewer than the others: the blocks start on several such sets at once anyway.
    const bool is_late = is_among_last_heads(ticket);
    const int after =
        is_late ? 0
                : last_heads + ((((heads - last_heads) * ranks) - 1 - ticket) / (abreast * ranks) * abreast);
    const int together = is_late ? last_heads : std::min(abreast, heads - after);
    const int first = heads - after - together;
    const int since_first = ticket - (first * ranks);
    const int round = since_first / together;
    return {first + (since_first % together), is_reversed_at(ticket) ? ranks - 1 - round : round};
  }
};

}  // namespace ck::hopper
