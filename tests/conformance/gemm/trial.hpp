// Runs cases on the suite's device, with every kernel that takes them.
#pragma once

#include <string>
#include <vector>

#include "conformance/gemm/case.hpp"

namespace ck::test::gemm {

void check_cases(std::vector<Case> cases);

// Gives the cases bf16, fp16 and fp32 in turns.
void check_in_alternating_types(std::vector<Case> cases);

// The CPU must refuse the offsets with a message that holds `complaint`. A GPU may write anything to E, and
// nothing anywhere else.
void check_bad_offsets(const Case& problem, const std::string& complaint);

std::vector<std::string> kernels_that_take(const Case& problem);

}  // namespace ck::test::gemm
