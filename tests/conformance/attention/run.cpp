#include "conformance/attention/run.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <limits>
#include <sstream>

#include "conformance/attention/oracle.hpp"
#include "conformance/suite.hpp"
#include "support/attribute_list.hpp"

namespace ck::test {
namespace {

using ckplan::Plan;
using Slots = std::vector<Slot>;

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

std::vector<FloatType> offered_types() {
  if (suite().is_cpu()) return {FloatType::bf16, FloatType::fp16, FloatType::fp32};
  return {FloatType::bf16, FloatType::fp16};
}

bool is_offered(const Case& problem) { return std::ranges::count(offered_types(), problem.type) > 0; }

bool has_stage_ops() { return suite().kernels.contains("fmha_bwd_dqdkdv"); }

const char* name_of(Slot slot) { return std::ranges::find(operands, slot, &Operand::slot)->name; }

// One case on the device.
class Trial {
 public:
  Trial(const Case& problem, const Reference& reference)
      : problem_(problem),
        reference_(reference),
        map_(map_memory(problem, has_stage_ops())),
        arena_(suite().tensor_memory, map_.slab_bytes, map_.spread),
        attributes_(attributes_of(problem) + strides_attributes()) {
    for (const auto& [slot, values] : reference.inputs) arena_.write(view(slot), values);
  }

  void check() {
    INFO("attributes: " << attributes_);
    check_every_kernel("fmha_fwd", {CK_FMHA_O, CK_FMHA_LSE});
    // From the oracle, so that a fault in one pass doesn't show up in the other.
    for (const Slot slot : {CK_FMHA_O, CK_FMHA_LSE})
      arena_.write(view(slot), reference_.outputs.at(slot).exact);
    check_every_kernel("fmha_bwd", {CK_FMHA_DQ, CK_FMHA_DK, CK_FMHA_DV});
    check_forward_into_backward();
    if (has_stage_ops()) check_stages();
  }

 private:
  void check_every_kernel(const std::string& op, const Slots& outputs) {
    for (Plan& plan : forced_plans(op)) {
      INFO("kernel " << plan.info().kernel << ", with a workspace of " << plan.info().workspace_bytes
                     << " bytes");
      run_on_workspace(plan, outputs, problem_.executions);
      check_outputs(outputs);
    }
  }

  // The dispatcher's kernels, with no workspace given and no wait between the passes.
  void check_forward_into_backward() {
    const Plan forward = bound_plan("fmha_fwd");
    const Plan backward = bound_plan("fmha_bwd");
    INFO("kernel " << forward.info().kernel << " into " << backward.info().kernel << ", with no workspace");
    const Slots outputs{CK_FMHA_O, CK_FMHA_LSE, CK_FMHA_DQ, CK_FMHA_DK, CK_FMHA_DV};
    upload_without(outputs);
    for (int execution = 0; execution < problem_.executions; ++execution) {
      forward.execute();
      backward.execute();
    }
    arena_.download();
    check_outputs(outputs);
  }

  // Each stage reads what the one before it left, and the end is held to the same bound as fmha_bwd.
  void check_stages() {
    check_every_kernel("fmha_bwd_ograd_dot_o", {CK_FMHA_D});
    HostTensor<float> sums;
    for (Plan& plan : forced_plans("fmha_bwd_dqdkdv")) {
      INFO("kernel " << plan.info().kernel);
      arena_.fill(view(CK_FMHA_DQ_ACC), 0);
      run_on_workspace(plan, {CK_FMHA_DK, CK_FMHA_DV}, problem_.executions);
      sums = arena_.accept(view(CK_FMHA_DQ_ACC));
      // Every execution adds the gradient once more.
      for (float& sum : sums.values()) sum /= static_cast<float>(problem_.executions);
      check_values(CK_FMHA_DQ_ACC, sums, reference_.outputs.at(CK_FMHA_DQ));
      check_outputs({CK_FMHA_DK, CK_FMHA_DV});
    }
    arena_.write(view(CK_FMHA_DQ_ACC), sums);
    check_every_kernel("fmha_bwd_convert_dq", {CK_FMHA_DQ});
    const auto rounded = [&](float sum) { return round_to(problem_.type, sum); };
    const HostTensor<float> dq = arena_.accept(view(CK_FMHA_DQ));
    const bool only_rounds = std::ranges::equal(sums.values(), dq.values(), {}, rounded);
    CHECK(only_rounds);
  }

  void run_on_workspace(Plan& plan, const Slots& outputs, int executions) {
    const size_t bytes = plan.info().workspace_bytes;
    const GuardedWorkspace workspace(suite().workspace_memory, static_cast<int64_t>(bytes));
    plan.set_workspace(workspace.data(), bytes);
    upload_without(outputs);
    for (int execution = 0; execution < executions; ++execution) plan.execute();
    arena_.download();
    CHECK(workspace.guards_are_intact());
    suite().kernels_run.insert(plan.info().kernel);
  }

  void upload_without(const Slots& outputs) {
    for (const Slot slot : outputs) arena_.fill(view(slot), not_a_number);
    arena_.upload();
  }

  void check_outputs(const Slots& outputs) {
    for (const Slot slot : outputs)
      check_values(slot, arena_.accept(view(slot)), reference_.outputs.at(slot));
    if (const auto offset = arena_.first_stray_write()) {
      const auto distance = [&](const auto& entry) { return std::abs(*offset - entry.second.origin); };
      const auto& [slot, nearest] = *std::ranges::min_element(map_.views, {}, distance);
      FAIL_CHECK("an input, gap or guard band changed, " << *offset - nearest.origin
                                                         << " bytes from the pointer of " << name_of(slot));
    }
  }

  void check_values(Slot slot, const HostTensor<float>& result, const Expectation& expected) const {
    const Verdict verdict = judge(result, view(slot).type, expected);
    INFO(name_of(slot) << ' ' << verdict);
    CHECK(verdict.passes);
    if (verdict.passes && (slot == CK_FMHA_O || slot == CK_FMHA_DQ)) CHECK(blind_rows_are_zero(result));
  }

  // For a query that sees no key, near zero is not enough.
  [[nodiscard]] bool blind_rows_are_zero(const HostTensor<float>& result) const {
    const HostTensor<double>& lse = reference_.outputs.at(CK_FMHA_LSE).exact;
    for (int64_t row = 0; row < std::ssize(lse.values()); ++row) {
      if (std::isfinite(lse.values()[row])) continue;
      if (std::ranges::count(result.row(lse.index_of(row)), 0) != result.shape()[channel_axis]) return false;
    }
    return true;
  }

  // One for each kernel that takes the problem.
  [[nodiscard]] std::vector<Plan> forced_plans(const std::string& op) const {
    std::vector<Plan> plans;
    for (const std::string& kernel : suite().kernels[op]) {
      try {
        plans.push_back(bound_plan(op, " kernel=" + kernel));
      } catch (const ckplan::Error& error) {
        if (error.status() != CK_ERROR_UNSUPPORTED) throw;
      }
    }
    // Where there is none, the dispatcher throws with the reasons.
    if (plans.empty()) plans.push_back(bound_plan(op));
    return plans;
  }

  [[nodiscard]] Plan bound_plan(const std::string& op, const std::string& more_attributes = "") const {
    Plan plan(op, suite().device, AttributeList(attributes_ + more_attributes).attributes());
    for (const auto& [slot, place] : map_.views) {
      if (plan.tensor(slot).use != CK_USE_UNUSED) plan.set_tensor(slot, arena_.pointer(place));
    }
    if (problem_.scale && plan.scalar(CK_FMHA_RAW_SCALE).use != CK_USE_UNUSED) {
      plan.set_real(CK_FMHA_RAW_SCALE, *problem_.scale);
    }
    return plan;
  }

  [[nodiscard]] std::string strides_attributes() const {
    std::ostringstream text;
    for (const auto& [slot, place] : map_.views) {
      if (!problem_.layouts.contains(slot) && !problem_.is_packed && !problem_.far_axis) continue;
      const auto [batch, position, head, channel] = arena_.device_strides(place);
      text << ' ' << name_of(slot) << ".strides=" << batch << ',';
      if (is_row_statistic(slot)) {
        text << head << ',' << position;
      } else {
        text << position << ',' << head << ',' << channel;
      }
    }
    return text.str();
  }

  [[nodiscard]] const View& view(Slot slot) const { return map_.views.at(slot); }

  const Case& problem_;
  const Reference& reference_;
  MemoryMap map_;
  Arena arena_;
  std::string attributes_;
};

std::string limit_option() {
  const bool has_limit = suite().work_limit < std::numeric_limits<double>::max();
  return has_limit ? " --work-limit " + std::to_string(std::llround(suite().work_limit)) : "";
}

// A case that is too much work for the device is still planned at its full size.
Case within_work_limit(const Case& problem) {
  Case smaller = scaled_down(problem, suite().work_limit);
  if (describe(smaller) != describe(problem)) {
    INFO(describe(problem));
    for (const auto& [op, kernels] : suite().kernels)
      CHECK_NOTHROW(Plan(op, suite().device, AttributeList(attributes_of(problem)).attributes()));
  }
  return smaller;
}

}  // namespace

void check_cases(std::vector<Case> cases) {
  std::erase_if(cases, [](const Case& problem) {
    return !is_offered(problem) || describe(problem).find(suite().only) == std::string::npos;
  });
  if (cases.empty()) SKIP("no case is left for this device and --only");

  std::vector<Case> scaled;
  std::ranges::transform(cases, std::back_inserter(scaled), within_work_limit);

  std::vector<Reference> references(cases.size());
#pragma omp parallel
#pragma omp single
#pragma omp taskloop grainsize(1) shared(scaled, references)
  for (size_t index = 0; index < scaled.size(); ++index)
    references[index] = make_reference(scaled[index], suite().seed);

  for (size_t index = 0; index < cases.size(); ++index) {
    INFO("repeat with --device " << suite().device << " --seed " << suite().seed << limit_option()
                                 << " --only '" << describe(cases[index]) << "'");
    Trial(scaled[index], references[index]).check();
  }
}

void check_in_every_type(const std::vector<Case>& cases) {
  std::vector<Case> typed;
  for (const Case& problem : cases) {
    for (const FloatType type : offered_types()) typed.emplace_back(problem).type = type;
  }
  check_cases(typed);
}

void check_in_alternating_types(std::vector<Case> cases) {
  const std::vector<FloatType> types = offered_types();
  // The second term shifts the turns, so that they don't fall in step with the loops that made the list.
  for (size_t index = 0; index < cases.size(); ++index)
    cases[index].type = types[(index + (index / 7)) % types.size()];
  check_cases(std::move(cases));
}

}  // namespace ck::test
