#pragma once

#include <span>
#include <string_view>

#include "ops/op.hpp"

namespace ck {

std::span<const Op> all_ops();

// Throws for an unknown name.
const Op& find_op(std::string_view name);

}  // namespace ck
