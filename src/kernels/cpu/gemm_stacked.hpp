// The kernel for a batch of small products. Their rows would leave most of a vector idle, so each lane takes
// a product of its own.
#pragma once

#include "dispatch/registry.hpp"

namespace ck::cpu {

void register_stacked_gemm_kernel(Registry& registry);

}  // namespace ck::cpu
