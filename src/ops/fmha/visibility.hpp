// Which keys a query sees. Every mask is a band around a diagonal, so one type serves them all.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/host_device.hpp"
#include "base/integer.hpp"
#include "base/range.hpp"

namespace ck::fmha {

// Keeps every sum of two positions and a tile's length inside an int.
inline constexpr int max_sequence_length = 1 << 29;

using ck::Range;

// The numbers of the tiles that hold `positions`.
CK_HOST_DEVICE constexpr Range tiles_holding(Range positions, int tile_length) {
  if (positions.empty()) return {};
  return {positions.begin / tile_length, ceil_div(positions.end, tile_length)};
}

// A bound of -1 is lifted.
struct Window {
  int64_t left = -1;
  int64_t right = -1;
};

// Query i sees key j where lowest <= j - i <= highest.
struct Visibility {
  int queries = 0;
  int keys = 0;
  int lowest = 0;
  int highest = 0;

  // The window is centred on key i + offset.
  CK_HOST_DEVICE static constexpr Visibility make(int queries, int keys, int offset, Window window) {
    const int64_t unbounded = int64_t{queries} + keys;
    const auto reach = [=](int64_t side) { return side < 0 ? unbounded : std::min(side, unbounded); };
    return {.queries = queries,
            .keys = keys,
            .lowest = static_cast<int>(std::max<int64_t>(offset - reach(window.left), -queries)),
            .highest = static_cast<int>(std::min<int64_t>(offset + reach(window.right), keys))};
  }

  // The keys that at least one of these queries sees.
  [[nodiscard]] CK_HOST_DEVICE constexpr Range keys_seen_by(Range some_queries) const {
    return {std::max(some_queries.begin + lowest, 0), std::min(some_queries.end + highest, keys)};
  }

  // The keys that every one of these queries sees. Tiles inside need no mask.
  [[nodiscard]] CK_HOST_DEVICE constexpr Range keys_seen_by_all(Range some_queries) const {
    return keys_seen_by({some_queries.end - 1, some_queries.begin + 1});
  }

  // The queries that see at least one of these keys.
  [[nodiscard]] CK_HOST_DEVICE constexpr Range queries_seeing(Range some_keys) const {
    if (some_keys.begin >= keys) return {};
    return {std::max(some_keys.begin - highest, 0),
            std::min(std::min(some_keys.end, keys) - lowest, queries)};
  }

  // The queries that see every one of these keys. None do if one lies past the end.
  [[nodiscard]] CK_HOST_DEVICE constexpr Range queries_seeing_all(Range some_keys) const {
    return queries_seeing({some_keys.end - 1, some_keys.begin + 1});
  }

  [[nodiscard]] CK_HOST_DEVICE constexpr bool hides_nothing() const {
    return lowest <= 1 - queries && highest >= keys - 1;
  }

  // How many pairs of a query and a key are visible.
  [[nodiscard]] constexpr double visible_pairs() const {
    const auto triangle = [](double side) { return side > 0 ? side * (side + 1) / 2 : 0; };
    const auto pairs_up_to = [&](double distance) {
      return triangle(queries + distance) - triangle(distance) - triangle(queries + distance - keys) +
             triangle(distance - keys);
    };
    return pairs_up_to(highest) - pairs_up_to(lowest - 1.0);
  }
};

}  // namespace ck::fmha
