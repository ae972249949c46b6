// Tensors, scalars and workspaces on their way to an execution.
#include <array>
#include <limits>
#include <numbers>

#include "api/fixture.hpp"

namespace ck::test {
namespace {

ck_scalar real_scalar(int32_t slot, double value) {
  return {sizeof(ck_scalar), slot, CK_KIND_REAL, 0, value};
}

// A backward plan with every tensor bound.
struct Bound {
  Bound() { tensors.bind_to(plan); }

  [[nodiscard]] Outcome execute() const { return outcome(ck_plan_execute(plan.handle(), nullptr)); }
  [[nodiscard]] Outcome execute_with(const ck_arguments& given) const {
    return outcome(ck_plan_execute_with(plan.handle(), &given, nullptr));
  }
  [[nodiscard]] Outcome set_tensor(int32_t slot, const void* data) const {
    return outcome(ck_plan_set_tensor(plan.handle(), slot, data));
  }
  [[nodiscard]] Outcome set_workspace(void* data, size_t bytes) const {
    return outcome(ck_plan_set_workspace(plan.handle(), data, bytes));
  }

  // After refused calls: no buffer has changed, and the plan runs as it would have.
  void check_nothing_changed() const {
    CHECK(are_untouched(plan, tensors));
    plan.execute();
    CHECK(hold_result_of(make_plan("", "fmha_bwd"), tensors));
  }

  Plan plan = make_plan("", "fmha_bwd");
  Tensors tensors{plan};
  ck_arguments arguments = tensors.arguments();
};

TEST_CASE_METHOD(Bound, "each unbound slot is named") {
  for (int32_t slot = 0; slot < plan.info().tensor_slots; ++slot) {
    if (plan.tensor(slot).use != CK_USE_REQUIRED) continue;
    const std::string name = plan.tensor(slot).name;
    plan.set_tensor(slot, nullptr);
    CHECK_THAT(execute(), is_refusal(CK_ERROR_UNBOUND_SLOT, {name + " (slot " + std::to_string(slot)}));
    plan.set_tensor(slot, tensors[slot].data());
  }
  --arguments.tensor_count;
  CHECK_THAT(execute_with(arguments), is_refusal(CK_ERROR_UNBOUND_SLOT, {"DQ"}));
  check_nothing_changed();
}

TEST_CASE("tensors without elements need no pointer") {
  CHECK(ck_plan_execute(make_plan("batch=0").handle(), nullptr) == CK_OK);
}

TEST_CASE_METHOD(Bound, "slots that don't exist or aren't used") {
  const void* data = tensors[CK_FMHA_Q].data();
  CHECK_THAT(set_tensor(-1, data), is_invalid({"tensor slot -1"}));
  CHECK_THAT(set_tensor(23, data), is_invalid({"tensor slot 23"}));
  CHECK_THAT(set_tensor(CK_FMHA_BIAS, data), is_invalid({"BIAS", "doesn't use"}));
  CHECK_THAT(outcome(ck_plan_set_scalar_int(plan.handle(), 12, 0)), is_invalid({"scalar slot 12"}));
  check_nothing_changed();
}

TEST_CASE_METHOD(Bound, "a misaligned pointer is refused until it is declared") {
  const float* const shifted = &tensors[CK_FMHA_K][1];
  const char* const inside_element = reinterpret_cast<const char*>(shifted) + 2;
  CHECK_THAT(set_tensor(CK_FMHA_K, shifted), is_invalid({"for K", "misaligned", "'alignment'", "16"}));
  tensors.pointers()[CK_FMHA_K] = &tensors[CK_FMHA_K][1];
  CHECK_THAT(execute_with(arguments), is_invalid({"for K", "misaligned"}));
  check_nothing_changed();

  const Plan lenient = make_plan("alignment=1");
  CHECK(ck_plan_set_tensor(lenient.handle(), CK_FMHA_K, shifted) == CK_OK);
  CHECK_THAT(outcome(ck_plan_set_tensor(lenient.handle(), CK_FMHA_K, inside_element)),
             is_invalid({"for K", "elements of 4 bytes"}));
}

TEST_CASE_METHOD(Bound, "an output can't share its pointer") {
  tensors.pointers()[CK_FMHA_DK] = tensors[CK_FMHA_K].data();
  CHECK_THAT(execute_with(arguments), is_invalid({"DK and K", "same pointer"}));
  check_nothing_changed();
}

TEST_CASE_METHOD(Bound, "a workspace that is short, misaligned or null") {
  const size_t needed = plan.info().workspace_bytes;
  REQUIRE(needed > 0);
  const std::vector<char> before(needed + 8, 'w');
  std::vector<char> workspace = before;
  const Words too_short{"workspace", std::to_string(needed - 1), std::to_string(needed)};
  CHECK_THAT(set_workspace(workspace.data(), needed - 1), is_invalid(too_short));
  CHECK_THAT(set_workspace(&workspace[8], needed), is_invalid({"workspace", "misaligned", "16"}));
  CHECK_THAT(set_workspace(nullptr, needed), is_invalid({"workspace is null"}));
  arguments.workspace = workspace.data();
  arguments.workspace_bytes = needed - 1;
  CHECK_THAT(execute_with(arguments), is_invalid(too_short));
  check_nothing_changed();
  CHECK((workspace == before));
}

TEST_CASE_METHOD(Bound, "malformed arguments of one call") {
  const auto with = [&](auto change) {
    ck_arguments changed = arguments;
    change(changed);
    return execute_with(changed);
  };
  CHECK_THAT(outcome(ck_plan_execute_with(plan.handle(), nullptr, nullptr)),
             is_invalid({"arguments is null"}));
  CHECK_THAT(with([](ck_arguments& a) { a.struct_size -= 8; }), is_invalid({"arguments", "struct_size"}));
  CHECK_THAT(with([](ck_arguments& a) { a.tensors = nullptr; }), is_invalid({"tensors is null"}));
  CHECK_THAT(with([](ck_arguments& a) { a.tensor_count = 24; }), is_invalid({"tensor_count is 24"}));
  CHECK_THAT(with([](ck_arguments& a) { a.scalar_count = 1; }), is_invalid({"scalars is null"}));

  std::array scalars{real_scalar(CK_FMHA_RAW_SCALE, 3), real_scalar(CK_FMHA_SCALE, 1)};
  arguments.scalars = scalars.data();
  arguments.scalar_count = scalars.size();
  scalars[1].kind = CK_KIND_WORD;
  CHECK_THAT(execute_with(arguments), is_invalid({"SCALE", "kind 2"}));
  scalars[1].struct_size = 0;
  CHECK_THAT(execute_with(arguments), is_invalid({"scalars[1]", "struct_size 0"}));
  check_nothing_changed();
}

TEST_CASE_METHOD(Bound, "execute_with takes everything from the call, and leaves the plan alone") {
  const Tensors others(plan);
  const std::array scalars{real_scalar(CK_FMHA_SCALE, 9), real_scalar(CK_FMHA_RAW_SCALE, 0.25)};
  arguments = others.arguments();
  arguments.scalars = scalars.data();
  arguments.scalar_count = scalars.size();
  plan.execute_with(arguments);

  Plan rescaled = plan;
  rescaled.set_real(CK_FMHA_RAW_SCALE, 0.25);
  CHECK(hold_result_of(rescaled, others));
  CHECK_FALSE(hold_result_of(plan, others));
  check_nothing_changed();
}

TEST_CASE("setting one scalar of a pair sets the other") {
  Plan plan = make_plan("dtype=fp16 dropout_p=0.5", "fmha_fwd", "hip:gfx942");
  plan.set_integer(CK_FMHA_RAW_SCALE, 2);
  CHECK(plan.scalar(CK_FMHA_SCALE).real == 2 * std::numbers::log2e);
  plan.set_real(CK_FMHA_SCALE, -4 * std::numbers::log2e);
  CHECK(plan.scalar(CK_FMHA_RAW_SCALE).real == -4);
  plan.set_real(CK_FMHA_P_UNDROP, 0.25);
  CHECK(plan.scalar(CK_FMHA_RP_UNDROP).real == 4);
  plan.set_real(CK_FMHA_RP_UNDROP, 8);
  CHECK(plan.scalar(CK_FMHA_P_UNDROP).real == 0.125);
  plan.set_integer(CK_FMHA_DROP_SEED, INT64_MIN + 1);
  CHECK(plan.scalar(CK_FMHA_DROP_SEED).integer == INT64_MIN + 1);
}

TEST_CASE("a scalar that contradicts the plan is refused, and nothing changes") {
  const Plan plan = make_plan("dtype=fp16 dropout_p=0.5 mask=top_left", "fmha_fwd", "hip:gfx942");
  const std::string before = plan.json();
  const auto integer = [&](int32_t slot, int64_t value) {
    return outcome(ck_plan_set_scalar_int(plan.handle(), slot, value));
  };
  const auto real = [&](int32_t slot, double value) {
    return outcome(ck_plan_set_scalar_real(plan.handle(), slot, value));
  };
  CHECK(integer(CK_FMHA_NUM_HEAD_Q, 2).status == CK_OK);
  CHECK_THAT(integer(CK_FMHA_NUM_HEAD_Q, 3), is_invalid({"NUM_HEAD_Q", "from 2 to 3"}));
  CHECK_THAT(integer(CK_FMHA_NHEAD_RATIO_QK, 2), is_invalid({"NHEAD_RATIO_QK", "contradicts"}));
  CHECK_THAT(integer(CK_FMHA_MASK_TYPE, 2), is_invalid({"MASK_TYPE", "contradicts"}));
  CHECK_THAT(integer(CK_FMHA_WINDOW_SIZE_LEFT, -2), is_invalid({"WINDOW_SIZE_LEFT", "-2"}));
  CHECK_THAT(real(CK_FMHA_WINDOW_SIZE_RIGHT, 1.5), is_invalid({"WINDOW_SIZE_RIGHT", "integer"}));
  CHECK_THAT(real(CK_FMHA_P_UNDROP, 1.5), is_invalid({"P_UNDROP", "at most 1"}));
  CHECK_THAT(real(CK_FMHA_P_UNDROP, 0), is_invalid({"P_UNDROP", "above 0"}));
  CHECK_THAT(real(CK_FMHA_RP_UNDROP, 0.5), is_invalid({"RP_UNDROP", "at least 1"}));
  CHECK_THAT(real(CK_FMHA_SOFTCAP, 30), is_invalid({"SOFTCAP", "doesn't use"}));
  for (const double value : {std::numeric_limits<double>::quiet_NaN(), HUGE_VAL, -1e39}) {
    CHECK_THAT(real(CK_FMHA_RAW_SCALE, value), is_invalid({"RAW_SCALE", "finite"}));
  }
  CHECK(plan.json() == before);
}

TEST_CASE("a window set through scalars gives what one set through attributes gives") {
  for (const char* op : {"fmha_fwd", "fmha_bwd"}) {
    Plan plan = make_plan("mask=bottom_right window_left=3", op);
    const Tensors tensors(plan);
    plan.set_integer(CK_FMHA_WINDOW_SIZE_LEFT, 40);
    plan.set_integer(CK_FMHA_WINDOW_SIZE_RIGHT, INT64_MAX);
    plan.execute_with(tensors.arguments());
    CHECK(hold_result_of(make_plan("mask=bottom_right window_left=40 window_right=-1", op), tensors));
  }
}

}  // namespace
}  // namespace ck::test
