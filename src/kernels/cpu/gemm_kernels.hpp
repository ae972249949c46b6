#pragma once

#include "dispatch/registry.hpp"

namespace ck::cpu {

void register_gemm_kernels(Registry& registry);

}  // namespace ck::cpu
