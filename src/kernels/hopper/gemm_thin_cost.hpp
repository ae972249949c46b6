// The thin kernel's best cut of a problem, and how long it then takes.
#pragma once

#include "base/target.hpp"
#include "kernels/hopper/gemm_thin_cut.hpp"

namespace ck::hopper::thin_gemm {

struct Estimate {
  Cut cut;
  double microseconds = 0;
};

Estimate estimate(const Patching& patching, const gemm::Problem& problem, const Target& target);

// What the arithmetic alone takes, in whichever cut.
double least_microseconds(const Patching& patching, const gemm::Problem& problem, const Target& target);

}  // namespace ck::hopper::thin_gemm
