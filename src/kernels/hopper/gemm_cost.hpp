// How a tiling is best launched on a problem, and how long that takes.
#pragma once

#include "base/target.hpp"
#include "kernels/hopper/gemm_instances.hpp"
#include "ops/gemm/problem.hpp"

namespace ck::hopper {

struct GemmEstimate {
  int splits = 1;
  int cluster_size = 1;
  bool halves_last_round = false;  // where that round would leave half of the blocks idle
  double microseconds = 0;
};

GemmEstimate estimate(const GemmTiling& tiling, const gemm::Problem& problem, const Target& target);

}  // namespace ck::hopper
