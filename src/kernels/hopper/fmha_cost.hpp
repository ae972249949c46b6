#pragma once

#include "base/target.hpp"
#include "kernels/hopper/fmha_instances.hpp"
#include "ops/fmha/problem.hpp"

namespace ck::hopper {

// The microseconds of all launches of an op whose main kernel has this tiling.
double attention_cost(const fmha::Problem& problem, const Tiling& tiling, const Target& target);

}  // namespace ck::hopper
