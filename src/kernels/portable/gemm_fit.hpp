// Which problems the portable GEMM kernels without some of their checks can take.
#pragma once

#include "dispatch/kernel.hpp"
#include "kernels/portable/gemm_instances.hpp"
#include "ops/gemm/problem.hpp"

namespace ck::portable {

// Why the problem, with this many splits, is not of that fit.
Refusal misfit(Fit fit, const gemm::Problem& problem, int splits);

}  // namespace ck::portable
