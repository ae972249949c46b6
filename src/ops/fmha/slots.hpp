// The tensor slots that the five attention ops share.
#pragma once

#include <span>
#include <vector>

#include "base/attributes.hpp"
#include "ops/fmha/problem.hpp"
#include "ops/op.hpp"

namespace ck::fmha {

std::span<const TensorDef> tensor_defs();

// Each slot's use, direction, type, shape and strides in this problem.
std::vector<TensorSlot> plan_tensors(const Problem& problem, const Attributes& attributes);

}  // namespace ck::fmha
