#pragma once

#include <ckplan/ckplan.h>

#include "dispatch/registry.hpp"

namespace ck {

// Adds a kernel that the caller has given as a key and callbacks, or throws.
void register_own_kernel(Registry& registry, const ck_kernel* given);

}  // namespace ck
