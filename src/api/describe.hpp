// The library's answers in JSON.
#pragma once

#include <string>

#include "api/plan.hpp"
#include "api/tuner.hpp"

namespace ck {

std::string describe_devices();
std::string describe_ops();
std::string describe_plan(const Plan& plan);
std::string describe_tuning(const Tuning& tuning);

}  // namespace ck
