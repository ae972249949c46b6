// The library's answers in JSON.
#pragma once

#include <string>

#include "api/plan.hpp"

namespace ck {

std::string describe_devices();
std::string describe_ops();
std::string describe_kernels();
std::string describe_plan(const Plan& plan);

}  // namespace ck
