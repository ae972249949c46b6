// What `ckplan check` tries a kernel on.
#pragma once

#include <string>
#include <vector>

namespace ckplan::cli {

using Settings = std::vector<std::string>;  // name=value

// One kind of problem in several sizes or layouts. A kernel gets the first that it takes.
using ProblemSizes = std::vector<Settings>;

// Without a dtype, which is the kernel's.
std::vector<ProblemSizes> problems_for(const std::string& op);

// The ops to run first, in this order, because `op` needs inputs that agree with each other.
std::vector<std::string> ops_before(const std::string& op);

}  // namespace ckplan::cli
