#pragma once

#include <ckplan/ckplan.h>

#include "ops/gemm/problem.hpp"

namespace ck::gemm {

// Sets a, b and e from the planned slots. `promised` is the alignment of the caller's pointers.
void describe_operands(Problem& problem, int promised);

}  // namespace ck::gemm
