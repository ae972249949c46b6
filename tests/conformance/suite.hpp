// What the command line chose, and what all tests of one run share.
#pragma once

#include <map>
#include <set>
#include <string>

#include "conformance/arena.hpp"

namespace ck::test {

struct Suite {
  std::string device;
  std::string only;  // part of the description of the cases to run
  int seed;
  double work_limit;  // a case of more work is planned as it is, and run scaled down
  std::map<std::string, std::set<std::string>> kernels;  // of the device's back end, by op
  std::set<std::string> kernels_run;
  DevicePool tensor_memory;
  DevicePool workspace_memory;

  [[nodiscard]] bool is_cpu() const { return device == "cpu"; }
};

Suite& suite();

}  // namespace ck::test
