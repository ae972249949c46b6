// Before a head's products, its rows of queries need their statistics and cleared sums. After them, the sums
// are rounded to dQ. As launches of their own these passes leave the tensor cores idle. So each ticket of the
// backward kernel also carries a share of both, for a later head and for an earlier one, and only the first
// and last heads are left to other launches.
#pragma once

#include <algorithm>

#include "kernels/hopper/tile_order.hpp"
#include "ops/fmha/visibility.hpp"

namespace ck::hopper {

// Heads are those of the keys. A ticket never needs the work of a later one, so blocks can't deadlock.
struct RowChores {
  struct Share {
    int prepared_head = -1;  // -1 for none
    int finished_head = -1;
    int part = 0;  // of as many as a head has tiles
  };

  int lead = 0;
  int lag = 0;

  // All heads are left to the other launches.
  static constexpr RowChores none(const TileOrder& order) { return {order.heads, order.heads}; }

  // Far enough ahead and behind that a block seldom waits, and no further, to stay in the L2 cache.
  static constexpr RowChores make(const TileOrder& order, int blocks) {
    if (order.tiles_per_head == 0) return none(order);
    const auto heads_spanning = [&](int tickets) {
      return std::min(std::max(ceil_div(tickets, order.tiles_per_head) + 1, order.last_heads), order.heads);
    };
    // Where tiles differ, the longest outlasts two of the average.
    return {heads_spanning(blocks / 2), heads_spanning((order.last_heads > 0 ? 5 : 3) * blocks / 2)};
  }

  [[nodiscard]] constexpr fmha::Range prepared_before() const { return {0, lead}; }
  [[nodiscard]] constexpr fmha::Range finished_after(const TileOrder& order) const {
    return {order.heads - lag, order.heads};
  }

  [[nodiscard]] CK_HOST_DEVICE constexpr Share share_of(int ticket, const TileOrder& order) const {
    const int head = ticket / order.tiles_per_head;
    return {head < order.heads - lead ? head + lead : -1, std::max(head - lag, -1),
            ticket % order.tiles_per_head};
  }
};

}  // namespace ck::hopper
