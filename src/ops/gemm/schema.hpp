#pragma once

#include <vector>

#include "ops/op.hpp"

namespace ck::gemm {

// gemm and grouped_gemm.
std::vector<Op> make_ops();

}  // namespace ck::gemm
