#pragma once

#include "base/target.hpp"
#include "kernels/portable/gemm_instances.hpp"
#include "ops/gemm/problem.hpp"

namespace ck::portable {

struct GemmEstimate {
  int splits = 1;
  double microseconds = 0;
};

// With the problem's split_k, or else with the best one that the tiling takes.
GemmEstimate estimate(const GemmTiling& tiling, const gemm::Problem& problem, const Target& target);

}  // namespace ck::portable
