// One case on the suite's device.
#pragma once

#include "conformance/attention/oracle.hpp"

namespace ck::test {

// A GPU may refuse features, and planning tells which. The CPU must take them all.
bool is_offered(const Case& problem, const std::vector<std::string>& ops);

void check_on_device(const Case& problem, const Reference& reference);

}  // namespace ck::test
