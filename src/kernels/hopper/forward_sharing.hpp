// With few tiles of queries against many keys, several blocks share a tile: each takes a part of its keys,
// and a second launch merges their outputs.
#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/hopper/fmha_instances.hpp"
#include "kernels/hopper/typical_batch.hpp"
#include "kernels/portable/fmha_key_split.hpp"
#include "kernels/portable/fmha_shared_keys.hpp"

namespace ck::hopper {

inline int most_forward_steps(const fmha::Visibility& visibility, const Tiling& tiling) {
  const int band = visibility.highest - visibility.lowest + tiling.queries;
  const int seen = visibility.keys_seen_by({0, std::max(visibility.queries, 1)}).size();
  return std::max(ceil_div(std::min(seen, band), tiling.keys), 1);
}

inline double forward_tile_us(const Tiling& tiling, double steps) {
  return (steps * tiling.step_us) + (5e-5 * tiling.queries * (128 + tiling.hdim_v));
}

// The count with the shortest estimated time.
inline portable::KeyShares choose_forward_shares(const fmha::Problem& problem, const Tiling& tiling,
                                                 int blocks) {
  const TypicalBatch typical(problem);
  const fmha::Shape& shape = typical.shape;
  const fmha::Visibility& visibility = typical.visibility;
  const int queries = std::max(shape.seqlen_q, 1);
  const int most_steps = most_forward_steps(visibility, tiling);
  const double steps =
      mean_whole_steps(visibility.visible_pairs() / queries, tiling.queries, tiling.keys, most_steps);
  const double tiles = static_cast<double>(shape.batch) * shape.heads_q * ceil_div(queries, tiling.queries);
  const auto outputs = static_cast<double>(problem.tensors[CK_FMHA_O].desc.element_count());

  const auto among = [&](int shares) {
    const double busy_us = std::ceil(tiles * shares / blocks) * forward_tile_us(tiling, steps / shares);
    return portable::KeyShares{shares,
                               std::max(busy_us, forward_tile_us(tiling, ceil_div(most_steps, shares))) +
                                   (shares == 1 ? 0 : 5 + (2.5e-6 * shares * outputs))};
  };
  portable::KeyShares best = among(1);
  // Shares are weighed by their LSE, which beside a huge bias no longer tells how many keys they have.
  if (tiles == 0 || problem.is_packed() || problem.spec.algorithm.bias == fmha::BiasKind::elementwise)
    return best;
  const double most = std::min<double>(most_steps, portable::most_key_shares(problem));
  for (int rounds = 1; rounds <= 4; ++rounds) {
    const portable::KeyShares other = among(static_cast<int>(std::clamp(rounds * blocks / tiles, 1.0, most)));
    if (other.microseconds < 0.9 * best.microseconds) best = other;
  }
  return best;
}

}  // namespace ck::hopper
