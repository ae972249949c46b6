#pragma once

#include <cstddef>

namespace ck {

// How much of the workspaces that were given back a device keeps for later executions.
inline constexpr size_t most_kept_bytes = size_t{256} << 20U;

}  // namespace ck
