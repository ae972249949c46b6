// How a tiling is best launched on a problem, and how long that takes.
#pragma once

#include "base/target.hpp"
#include "kernels/hopper/gemm_instances.hpp"
#include "kernels/hopper/gemm_tile_order.hpp"
#include "ops/gemm/problem.hpp"

namespace ck::hopper {

struct GemmEstimate {
  int width = 0;  // of a tile
  int splits = 1;
  Sharing sharing = Sharing::none;  // of most pairs of blocks, if they come in pairs
  bool aligns_a = false;            // by packing, where its lines split those of the cache
  bool aligns_b = false;
  bool halves_last_round = false;  // where that round would leave half of the blocks idle
  double mean_steps = 0;           // of one split of a tile
  double microseconds = 0;

  [[nodiscard]] int cluster_size() const { return sharing == Sharing::none ? 1 : 2; }
};

GemmEstimate estimate(const GemmTiling& tiling, const gemm::Problem& problem, const Target& target);

}  // namespace ck::hopper
