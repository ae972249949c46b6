#pragma once

#include "dispatch/registry.hpp"

namespace ck::portable {

void register_gemm_kernels(Registry& registry);

}  // namespace ck::portable
