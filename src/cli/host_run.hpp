// Runs a plan on any device, from and to values on the host.
#pragma once

#include <ckplan/ckplan.hpp>
#include <map>
#include <string>
#include <vector>

namespace ckplan::cli {

// By the names of their slots, and laid out as a plan without strides attributes has them.
using HostTensors = std::map<std::string, std::vector<float>>;

// Returns what the plan writes. An input that is missing is made up and added, and each is rounded in place
// to the plan's type for it, so that a plan in fp32 can then be run on the very same values.
HostTensors run_on_host_tensors(Plan plan, HostTensors& inputs);

}  // namespace ckplan::cli
