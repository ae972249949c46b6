#pragma once

#include <ckplan/ckplan.h>

#include "ops/gemm/problem.hpp"

namespace ck::gemm {

// What the planned slots of A, B or E have in common. `promised` is the alignment of the caller's pointers.
Operand describe_operand(const Problem& problem, ck_gemm_tensor slot, int promised);

}  // namespace ck::gemm
