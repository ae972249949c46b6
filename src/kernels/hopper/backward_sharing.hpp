// With few heads of keys or few keys there are too few tiles of keys to fill the GPU. Several blocks then
// share a tile: each takes a part of its steps, and they add up dK and dV in the workspace.
#pragma once

#include <algorithm>
#include <cmath>

#include "base/integer.hpp"
#include "kernels/hopper/fmha_instances.hpp"
#include "kernels/hopper/typical_batch.hpp"

namespace ck::hopper {

// A cluster counts as one block in all that follows.
inline Target in_clusters(Target target, const Tiling& tiling) {
  target.compute_units = std::max(target.compute_units / backward_cluster_size(tiling), 1);
  return target;
}

struct BackwardSharing {
  int blocks_per_tile = 1;
  double steps = 0;  // the kernel's estimated time, in steps of its main loop
};

inline double key_tiles(const fmha::Shape& shape, const Tiling& tiling) {
  return static_cast<double>(shape.batch) * shape.heads_k * ceil_div(shape.seqlen_k, tiling.keys);
}

// Of a tile of keys, where there are any, if steps held only visible scores.
inline double visible_steps(const fmha::Shape& shape, const fmha::Visibility& visibility,
                            const Tiling& tiling) {
  return shape.group_size() * visibility.visible_pairs() / shape.seqlen_k / tiling.queries;
}

inline double most_backward_steps(const fmha::Shape& shape, const fmha::Visibility& visibility,
                                  const Tiling& tiling) {
  const int most_queries = std::min(visibility.queries, visibility.highest - visibility.lowest + tiling.keys);
  return static_cast<double>(shape.group_size()) * ceil_div(most_queries, tiling.queries);
}

// What a block needs to start on a tile and to end it.
constexpr double steps_around_tile(int sharers) { return sharers == 1 ? 1 : 2.5; }

// The sharing with the shortest estimated time.
inline BackwardSharing choose_backward_sharing(const fmha::Problem& problem, const Tiling& tiling,
                                               int blocks) {
  const TypicalBatch typical(problem);
  const fmha::Shape& shape = typical.shape;
  const fmha::Visibility& visibility = typical.visibility;

  // Two sums are the same in either order. But under a mask each tile's halves meet at another query, and one
  // would wait for its turn until the other has ended.
  const int most_in_turns = visibility.hides_nothing() ? 2 : 1;
  const int most_blocks_per_tile = problem.spec.algorithm.is_deterministic ? most_in_turns : 32;

  const double tiles = key_tiles(shape, tiling);
  if (tiles == 0) return {};
  const double most_steps = most_backward_steps(shape, visibility, tiling);
  const double mean = shape.group_size() *
                      mean_whole_steps(visibility.visible_pairs() / shape.seqlen_k, tiling.keys,
                                       tiling.queries, static_cast<int>(most_steps / shape.group_size()));
  const bool tiles_are_alike = visibility.hides_nothing() || mean > 0.8 * most_steps;

  const auto among = [&](int sharers) {
    const double overhead = steps_around_tile(sharers);
    const double own_steps = std::ceil(most_steps / sharers);
    const double longest = own_steps + overhead;
    const double rounds = tiles * sharers / blocks;
    const double busy = tiles_are_alike
                            ? std::ceil(rounds) * ((own_steps * mean / std::max(most_steps, 1.0)) + overhead)
                            : rounds * ((mean / sharers) + overhead);
    // Clearing and rounding the sums take about two steps each for a round of tiles, and one to start.
    return BackwardSharing{sharers, std::max(busy, longest) + (sharers == 1 ? 0 : 1 + (4 * tiles / blocks))};
  };
  BackwardSharing best = among(1);
  if (tiles > 8.0 * blocks) return best;
  for (int sharers = 2; sharers <= std::min<double>(most_steps, most_blocks_per_tile); ++sharers) {
    // Only for a clear gain, since the sums also cost memory.
    if (among(sharers).steps < 0.95 * best.steps) best = among(sharers);
  }
  return best;
}

}  // namespace ck::hopper
