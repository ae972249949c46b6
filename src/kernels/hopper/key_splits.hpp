// With few heads of keys or few keys there are too few tiles of keys to fill the GPU. Several blocks then
// share a tile: each takes a part of its queries, and they add up dK and dV in the workspace.
#pragma once

#include <algorithm>
#include <cmath>

#include "base/integer.hpp"
#include "kernels/hopper/fmha_instances.hpp"
#include "ops/fmha/arguments.hpp"

namespace ck::hopper {

// How many blocks share a tile of keys: the count with the shortest estimated time.
inline int choose_splits(const fmha::Shape& shape, const fmha::Visibility& visibility, const Tiling& tiling,
                         int blocks) {
  // In steps of the main loop.
  constexpr double per_tile = 1.5;
  constexpr double per_shared_tile = 3;
  constexpr int most_splits = 32;

  const int key_tiles = ceil_div(shape.seqlen_k, tiling.keys);
  const double tiles = static_cast<double>(shape.batch) * shape.heads_k * key_tiles;
  if (tiles == 0 || tiles > 8.0 * blocks) return 1;
  const int most_queries = std::min(shape.seqlen_q, visibility.highest - visibility.lowest + tiling.keys);
  const int query_tiles = ceil_div(most_queries, tiling.queries);
  const double mean_steps = shape.group_size() * visibility.visible_pairs() / shape.seqlen_k / tiling.queries;
  // Clearing and rounding the sums take about a step for each round of tiles, and more to start.
  const double for_sums = 2 + (2 * tiles / blocks);

  const auto time_of = [&](int splits) {
    const double overhead = splits == 1 ? per_tile : per_shared_tile;
    const double longest =
        (static_cast<double>(shape.group_size()) * ceil_div(query_tiles, splits)) + overhead;
    const double rounds = tiles * splits / blocks;
    const double busy = visibility.hides_nothing()
                            ? std::ceil(rounds) * longest
                            : std::max(longest, rounds * ((mean_steps / splits) + overhead));
    return busy + (splits == 1 ? 0 : for_sums);
  };
  int best = 1;
  for (int splits = 2; splits <= std::min(query_tiles, most_splits); ++splits) {
    // Only for a clear gain, since the sums also cost memory.
    if (time_of(splits) < 0.95 * time_of(best)) best = splits;
  }
  return best;
}

}  // namespace ck::hopper
