#pragma once

#include "dispatch/registry.hpp"

namespace ck::hopper {

void register_gemm_kernels(Registry& registry);

}  // namespace ck::hopper
