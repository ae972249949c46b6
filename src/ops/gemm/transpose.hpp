// A product seen from its other side, E^T = B^T A^T, in the same memory.
#pragma once

#include <memory>

#include "ops/gemm/problem.hpp"

namespace ck::gemm {

// Of the op gemm, without a bias.
std::unique_ptr<Problem> transpose_of(const Problem& problem);

// What to bind to that, up to C.
std::array<void*, CK_GEMM_C + 1> tensors_of_transpose(const Bindings& bindings);

}  // namespace ck::gemm
