// One spelling for all the ways to describe a problem. The tuning cache stores it, so it must not change.
#pragma once

#include <string>
#include <vector>

#include "base/problem.hpp"

namespace ck {

// In the order of their names, without `kernel`, defaults and contiguous strides. They point into the
// problem.
std::vector<ck_attribute> defining_attributes(const Problem& problem);

// The same as words of a command line: "batch=2 dtype=bf16 hdim_q=64".
std::string problem_key(const Problem& problem);

}  // namespace ck
