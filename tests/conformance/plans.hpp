// Making and running plans on the suite's device.
#pragma once

#include <ckplan/ckplan.hpp>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace ck::test {

// Empty where no kernel takes the problem.
std::optional<ckplan::Plan> plan_if_supported(const std::string& op, const std::string& attributes);

// One for each kernel that takes the problem. Where there is none, the dispatcher throws with the reasons.
std::vector<ckplan::Plan> forced_plans(const std::string& op, const std::string& attributes);

// False only under --once, where every kernel that takes the case has run.
bool is_due(const std::string& op, const std::string& attributes);

// On a workspace of exactly the reported size, whose guard bands are checked.
void execute_on_guarded_workspace(ckplan::Plan& plan, int executions = 1);

// Fails for each kernel of these ops that has not gone through that since kernels_run was cleared.
void check_every_kernel_ran(const std::vector<std::string>& ops);

}  // namespace ck::test
