// The scalar slots that the five attention ops share.
#pragma once

#include <span>
#include <vector>

#include "ops/fmha/problem.hpp"
#include "ops/op.hpp"

namespace ck::fmha {

std::span<const ScalarDef> scalar_defs();
std::vector<ScalarSlot> plan_scalars(const Problem& problem);
Scalars derive_scalars(const Problem& problem);

}  // namespace ck::fmha
