#pragma once

#include "dispatch/registry.hpp"

namespace ck {

// Adds the descriptions of every kernel family, whatever devices this machine has.
void register_builtin_kernels(Registry& registry);

// Registry::instance(), with the built-in kernels added on the first call.
Registry& process_registry();

}  // namespace ck
