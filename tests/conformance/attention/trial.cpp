#include "conformance/attention/trial.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <limits>
#include <sstream>
#include <utility>

#include "conformance/attention/dropout.hpp"
#include "conformance/attention/inputs.hpp"
#include "conformance/attention/memory_map.hpp"
#include "conformance/attention/operands.hpp"
#include "conformance/plans.hpp"
#include "conformance/suite.hpp"
#include "support/attribute_list.hpp"

namespace ck::test {
namespace {

using ckplan::Plan;
using Slots = std::vector<Slot>;

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

Plan without_randval(Plan plan) {
  if (plan.tensor(CK_FMHA_RANDVAL).use != CK_USE_UNUSED) plan.set_tensor(CK_FMHA_RANDVAL, nullptr);
  return plan;
}

class Trial {
 public:
  Trial(const Case& problem, const Reference& reference)
      : problem_(problem),
        reference_(reference),
        map_(map_memory(problem)),
        arena_(suite().tensor_memory, map_.slab_bytes, map_.spread),
        attributes_(attributes_of(problem) + strides_attributes()) {
    for (const auto& [slot, values] : reference.inputs) write_input(slot, values);
    for (const auto& [slot, place] : map_.views) {
      if (kind_of(problem, slot) == Kind::integers) arena_.write(place, make_integers(problem, slot));
    }
  }

  void check() {
    INFO("attributes: " << attributes_);
    if (!problem_.bad_lists.empty()) {
      check_bounds();
      return;
    }
    const auto is_due = [&](const char* op) { return test::is_due(op, attributes_); };
    if (is_due("fmha_fwd")) check_every_kernel("fmha_fwd", {CK_FMHA_O, CK_FMHA_LSE, CK_FMHA_RANDVAL});
    if (problem_.is_forward_only) return;
    // From the oracle, so that a fault in one pass doesn't show up in the other.
    for (const Slot slot : {CK_FMHA_O, CK_FMHA_LSE}) write_input(slot, reference_.outputs.at(slot).exact);
    if (is_due("fmha_bwd")) {
      check_every_kernel(
          "fmha_bwd", {CK_FMHA_DQ, CK_FMHA_DK, CK_FMHA_DV, CK_FMHA_DBIAS, CK_FMHA_DSINKS, CK_FMHA_RANDVAL});
      check_forward_into_backward();
    }
    if (std::ranges::any_of(std::array{"fmha_bwd_ograd_dot_o", "fmha_bwd_dqdkdv", "fmha_bwd_convert_dq"},
                            is_due))
      check_stages();
  }

 private:
  template <class Real>
  void write_input(Slot slot, HostTensor<Real> values) {
    const std::vector<bool> is_nan = nan_positions(problem_, slot);
    for_each_row(values.shape(), [&](const Axes& row) {
      if (is_nan[row[position_axis]]) std::ranges::fill(values.row(row), not_a_number);
    });
    arena_.write(view(slot), values);
  }

  void check_every_kernel(const std::string& op, const Slots& outputs) {
    for (Plan& plan : forced_plans(op)) {
      INFO("kernel " << plan.info().kernel << ", with a workspace of " << plan.info().workspace_bytes
                     << " bytes");
      run_on_workspace(plan, outputs, problem_.executions);
      check_outputs(outputs);
      if (problem_.features.is_deterministic) check_repeats(plan);
    }
  }

  void check_bounds() {
    for (const char* op :
         {"fmha_fwd", "fmha_bwd", "fmha_bwd_ograd_dot_o", "fmha_bwd_dqdkdv", "fmha_bwd_convert_dq"}) {
      for (Plan& plan : forced_plans(op)) {
        INFO("kernel " << plan.info().kernel);
        run_on_workspace(plan, {}, 1);
        for (const auto& [slot, place] : map_.views) {
          if (plan.tensor(slot).use != CK_USE_UNUSED && plan.tensor(slot).direction != CK_DIRECTION_IN)
            arena_.accept(place);
        }
        check_outputs({});
      }
    }
  }

  // The arena holds the outputs that were last accepted, so any other bit shows as a stray write.
  void check_repeats(const Plan& plan) {
    for (int execution = 0; execution < problem_.executions; ++execution) {
      plan.execute();
      arena_.download();
      const bool gives_same_bits = !arena_.first_stray_write();
      CHECK(gives_same_bits);
    }
  }

  void check_repeated_sums(Plan& plan, const Slots& outputs) {
    const HostTensor<float> first = arena_.accept(view(CK_FMHA_DQ_ACC));
    arena_.fill(view(CK_FMHA_DQ_ACC), 0);
    run_on_workspace(plan, outputs, problem_.executions);
    const HostTensor<float> second = arena_.accept(view(CK_FMHA_DQ_ACC));
    const bool gives_same_sums = std::ranges::equal(first.values(), second.values());
    CHECK(gives_same_sums);
    check_outputs(outputs);
  }

  // The dispatcher's kernels, with no workspace given, RANDVAL unbound and no wait between the passes.
  void check_forward_into_backward() {
    const Plan forward = without_randval(bound_plan("fmha_fwd"));
    const Plan backward = without_randval(bound_plan("fmha_bwd"));
    INFO("kernel " << forward.info().kernel << " into " << backward.info().kernel << ", with no workspace");
    const Slots outputs{CK_FMHA_O,  CK_FMHA_LSE,   CK_FMHA_DQ,    CK_FMHA_DK,
                        CK_FMHA_DV, CK_FMHA_DBIAS, CK_FMHA_DSINKS};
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
    check_every_kernel("fmha_bwd_ograd_dot_o", {CK_FMHA_D, CK_FMHA_DSINKS});
    write_input(CK_FMHA_D, arena_.accept(view(CK_FMHA_D)));
    const Slots outputs{CK_FMHA_DK, CK_FMHA_DV, CK_FMHA_DBIAS, CK_FMHA_RANDVAL};
    HostTensor<float> sums;
    for (Plan& plan : forced_plans("fmha_bwd_dqdkdv")) {
      INFO("kernel " << plan.info().kernel);
      arena_.fill(view(CK_FMHA_DQ_ACC), 0);
      run_on_workspace(plan, outputs, problem_.executions);
      sums = arena_.accept(view(CK_FMHA_DQ_ACC));
      // Every execution adds the gradient once more.
      for (float& sum : sums.values()) sum /= static_cast<float>(problem_.executions);
      check_values(CK_FMHA_DQ_ACC, sums, CK_FMHA_DQ);
      check_outputs(outputs);
      if (problem_.features.is_deterministic) check_repeated_sums(plan, outputs);
    }
    write_input(CK_FMHA_DQ_ACC, sums);
    check_every_kernel("fmha_bwd_convert_dq", {CK_FMHA_DQ});
    const auto rounded = [&](float sum) { return round_to(problem_.type, sum); };
    const HostTensor<float> dq = arena_.accept(view(CK_FMHA_DQ));
    const bool only_rounds = std::ranges::equal(sums.values(), dq.values(), {}, rounded);
    CHECK(only_rounds);
  }

  void run_on_workspace(Plan& plan, const Slots& outputs, int executions) {
    upload_without(outputs);
    execute_on_guarded_workspace(plan, executions);
    arena_.download();
  }

  void upload_without(const Slots& outputs) {
    for (const Slot slot : in_use(outputs)) arena_.fill(view(slot), not_a_number);
    arena_.upload();
  }

  void check_outputs(const Slots& outputs) {
    for (const Slot slot : in_use(outputs)) check_values(slot, arena_.accept(view(slot)), slot);
    if (const auto offset = arena_.first_stray_write()) {
      const auto [slot, distance] = nearest_view(map_.views, *offset);
      FAIL_CHECK("an input, gap or guard band changed, " << distance << " bytes from the pointer of "
                                                         << name_of(slot));
    }
  }

  void check_values(Slot slot, const HostTensor<float>& result, Slot expected) const {
    const Verdict verdict = judge(result, view(slot).type, reference_.outputs.at(expected));
    INFO(name_of(slot) << ' ' << verdict);
    CHECK(verdict.passes);
    if (verdict.passes) CHECK(empty_sums_are_zero(result, expected));
  }

  // For a query that sees no key, a hidden score or a gap, near zero is not enough.
  [[nodiscard]] bool empty_sums_are_zero(const HostTensor<float>& result, Slot expected) const {
    const std::vector<bool>& is_empty = reference_.is_empty_sum.at(expected);
    for (size_t at = 0; at < is_empty.size(); ++at) {
      if (is_empty[at] && result.values()[at] != 0) return false;
    }
    return true;
  }

  [[nodiscard]] std::vector<Plan> forced_plans(const std::string& op) const {
    std::vector<Plan> plans = test::forced_plans(op, attributes_);
    for (Plan& plan : plans) plan = bound(std::move(plan));
    return plans;
  }

  [[nodiscard]] Plan bound_plan(const std::string& op) const {
    return bound({op, suite().device, AttributeList(attributes_).attributes()});
  }

  [[nodiscard]] Plan bound(Plan plan) const {
    for (const auto& [slot, place] : map_.views) {
      if (plan.tensor(slot).use != CK_USE_UNUSED) plan.set_tensor(slot, arena_.pointer(place));
    }
    if (problem_.scale && plan.scalar(CK_FMHA_RAW_SCALE).use != CK_USE_UNUSED) {
      plan.set_real(CK_FMHA_RAW_SCALE, *problem_.scale);
    }
    if (!problem_.features.has_rng_state && plan.scalar(CK_FMHA_DROP_SEED).use != CK_USE_UNUSED)
      usual_stream.set_in(plan);
    return plan;
  }

  [[nodiscard]] std::string strides_attributes() const {
    std::ostringstream text;
    for (const auto& [slot, place] : map_.views) {
      if (!problem_.layouts.contains(slot) && !problem_.is_packed && !problem_.far_axis) continue;
      const Axes strides = arena_.device_strides(place);
      text << ' ' << name_of(slot) << ".strides";
      for (char separator = '='; const Axis axis : axes_of(problem_, slot))
        text << std::exchange(separator, ',') << strides[axis];
    }
    return text.str();
  }

  [[nodiscard]] Slots in_use(Slots slots) const {
    std::erase_if(slots, [&](Slot slot) { return !map_.views.contains(slot); });
    return slots;
  }

  [[nodiscard]] const View& view(Slot slot) const { return map_.views.at(slot); }

  const Case& problem_;
  const Reference& reference_;
  MemoryMap map_;
  Arena arena_;
  std::string attributes_;
};

}  // namespace

void check_on_device(const Case& problem, const Reference& reference) { Trial(problem, reference).check(); }

}  // namespace ck::test
