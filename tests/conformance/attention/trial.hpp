// One case on the suite's device.
#pragma once

#include "conformance/attention/oracle.hpp"

namespace ck::test {

void check_on_device(const Case& problem, const Reference& reference);

}  // namespace ck::test
