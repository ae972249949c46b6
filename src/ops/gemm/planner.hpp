// Checks the attributes against each other and works out the products and the slots.
#pragma once

#include <memory>

#include "base/attributes.hpp"
#include "ops/gemm/problem.hpp"

namespace ck::gemm {

std::unique_ptr<Problem> plan_gemm(const Attributes& attributes);
std::unique_ptr<Problem> plan_grouped(const Attributes& attributes);

}  // namespace ck::gemm
