#pragma once

#include <memory>

#include "base/attributes.hpp"
#include "ops/fmha/problem.hpp"

namespace ck::fmha {

// Checks the attributes against each other and works out the spec and the slots.
std::unique_ptr<Problem> plan(Pass pass, const Attributes& attributes);

}  // namespace ck::fmha
