// What the command line chose, and what all tests of one run share.
#pragma once

#include <cmath>
#include <limits>
#include <map>
#include <set>
#include <string>

#include "conformance/arena.hpp"

namespace ck::test {

struct Suite {
  std::string device;
  std::string only;  // part of the description of the cases to run
  bool is_once;      // a kernel that has run is forced no more
  int seed;
  double work_limit;  // a case of more work is planned as it is, and run scaled down
  std::map<std::string, std::set<std::string>> kernels;  // of the device's back end, by op
  std::set<std::string> kernels_run;
  DevicePool tensor_memory;
  DevicePool workspace_memory;

  [[nodiscard]] bool is_cpu() const { return device == "cpu"; }
  [[nodiscard]] bool has_work_limit() const { return work_limit < std::numeric_limits<double>::max(); }

  [[nodiscard]] std::set<std::string> kernels_of(const std::string& op) const {
    return kernels.contains(op) ? kernels.at(op) : std::set<std::string>{};
  }

  [[nodiscard]] std::string how_to_repeat(const std::string& description) const {
    return "repeat with --device " + device + " --seed " + std::to_string(seed) +
           (has_work_limit() ? " --work-limit " + std::to_string(std::llround(work_limit)) : "") +
           " --only '" + description + "'";
  }
};

Suite& suite();

}  // namespace ck::test
