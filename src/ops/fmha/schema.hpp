#pragma once

#include <vector>

#include "ops/op.hpp"

namespace ck::fmha {

// The five attention ops.
std::vector<Op> make_ops();

}  // namespace ck::fmha
