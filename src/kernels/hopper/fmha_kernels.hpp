#pragma once

#include "dispatch/registry.hpp"

namespace ck::hopper {

void register_fmha_kernels(Registry& registry);

}  // namespace ck::hopper
