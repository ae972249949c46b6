#include "conformance/plans.hpp"

#include <catch2/catch_test_macros.hpp>

#include "conformance/suite.hpp"
#include "support/attribute_list.hpp"

namespace ck::test {

using ckplan::Plan;

std::optional<Plan> plan_if_supported(const std::string& op, const std::string& attributes) try {
  return Plan(op, suite().device, AttributeList(attributes).attributes());
} catch (const ckplan::Error& error) {
  if (error.status() != CK_ERROR_UNSUPPORTED) throw;
  return std::nullopt;
}

namespace {

std::vector<Plan> due_plans(const std::string& op, const std::string& attributes) {
  std::vector<Plan> plans;
  const std::string forcing = attributes + " kernel=";
  for (const std::string& kernel : suite().kernels_of(op)) {
    if (suite().is_once && suite().kernels_run.contains(kernel)) continue;
    if (auto plan = plan_if_supported(op, forcing + kernel)) plans.push_back(std::move(*plan));
  }
  return plans;
}

}  // namespace

bool is_due(const std::string& op, const std::string& attributes) {
  return !suite().is_once || !due_plans(op, attributes).empty();
}

std::vector<Plan> forced_plans(const std::string& op, const std::string& attributes) {
  std::vector<Plan> plans = due_plans(op, attributes);
  if (plans.empty()) plans.emplace_back(op, suite().device, AttributeList(attributes).attributes());
  return plans;
}

void execute_on_guarded_workspace(Plan& plan, int executions) {
  const size_t bytes = plan.info().workspace_bytes;
  const GuardedWorkspace workspace(suite().workspace_memory, static_cast<int64_t>(bytes));
  plan.set_workspace(workspace.data(), bytes);
  for (int execution = 0; execution < executions; ++execution) plan.execute();
  CHECK(workspace.guards_are_intact());
  suite().kernels_run.insert(plan.info().kernel);
}

void check_every_kernel_ran(const std::vector<std::string>& ops) {
  if (!suite().only.empty()) return;
  for (const std::string& op : ops) {
    for (const std::string& kernel : suite().kernels_of(op)) {
      INFO(kernel << " never ran");
      CHECK(suite().kernels_run.contains(kernel));
    }
  }
}

}  // namespace ck::test
