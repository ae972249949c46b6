#pragma once

#include <vector>

#include "conformance/attention/case.hpp"

namespace ck::test {

// Runs each case through every kernel that takes it, and then forward into backward as a user would.
// On a GPU fp32 cases are left out, and any other refusal is a failure.
void check_cases(std::vector<Case> cases);

// Each case in every type that the device offers.
void check_in_every_type(const std::vector<Case>& cases);

// Each case in one type, in turns: for long lists that vary something else.
void check_in_alternating_types(std::vector<Case> cases);

// The same for cases with a far axis, which are skipped where the device has too little memory.
void check_far_cases(std::vector<Case> cases);

}  // namespace ck::test
