// The CPU reads the starts and lengths of packed sequences before it touches anything.
#include <algorithm>
#include <catch2/generators/catch_generators.hpp>

#include "api/fixture.hpp"

namespace ck::test {
namespace {

using Integers = std::vector<int32_t>;

// Executes on two sequences in 100 rows, with `values` in one slot. A refusal must leave all tensors as they
// were.
Outcome try_with(const char* op, ck_fmha_tensor slot, const Integers& values,
                 const std::string& changes = "") {
  Plan plan = make_plan("mode=group total_q=100 total_k=100 " + changes, op);
  const Tensors tensors(plan);
  tensors.bind_to(plan);
  const Integers good_starts{0, 40, 100};
  for (const int32_t list : {CK_FMHA_SEQSTART_Q, CK_FMHA_SEQSTART_K, CK_FMHA_SEQLEN_Q, CK_FMHA_SEQLEN_K}) {
    if (plan.tensor(list).use == CK_USE_UNUSED) continue;
    plan.set_tensor(list, plan.tensor(list).use == CK_USE_REQUIRED ? good_starts.data() : nullptr);
  }
  plan.set_tensor(slot, values.data());
  const Outcome result = outcome(ck_plan_execute(plan.handle(), nullptr));
  CHECK(are_untouched(plan, tensors) == (result.status != CK_OK));
  return result;
}

TEST_CASE("every op refuses starts that are out of order or out of range") {
  const char* op =
      GENERATE("fmha_fwd", "fmha_bwd", "fmha_bwd_ograd_dot_o", "fmha_bwd_dqdkdv", "fmha_bwd_convert_dq");
  CAPTURE(op);
  CHECK(try_with(op, CK_FMHA_SEQSTART_Q, {3, 3, 70}).status == CK_OK);
  CHECK_THAT(try_with(op, CK_FMHA_SEQSTART_Q, {-1, 40, 100}), is_invalid({"SEQSTART_Q[0]", "-1"}));
  CHECK_THAT(try_with(op, CK_FMHA_SEQSTART_Q, {0, 60, 59}), is_invalid({"SEQSTART_Q[2]", "59"}));
  CHECK_THAT(try_with(op, CK_FMHA_SEQSTART_Q, {0, 40, 101}), is_invalid({"SEQSTART_Q[2]", "101"}));
  CHECK_THAT(try_with(op, CK_FMHA_SEQLEN_Q, {41, 60}), is_invalid({"SEQLEN_Q[0]", "41"}));
}

TEST_CASE("the keys' starts and lengths are checked too") {
  const char* op = GENERATE("fmha_fwd", "fmha_bwd", "fmha_bwd_dqdkdv");
  CAPTURE(op);
  CHECK(try_with(op, CK_FMHA_SEQLEN_K, {40, 0}).status == CK_OK);
  CHECK_THAT(try_with(op, CK_FMHA_SEQSTART_K, {0, INT32_MAX, INT32_MIN}), is_invalid({"SEQSTART_K[1]"}));
  CHECK_THAT(try_with(op, CK_FMHA_SEQLEN_K, {40, -1}), is_invalid({"SEQLEN_K[1]", "-1"}));
  CHECK_THAT(try_with(op, CK_FMHA_SEQLEN_K, {40, INT32_MAX}), is_invalid({"SEQLEN_K[1]"}));
}

TEST_CASE("a sequence longer than declared is refused only where a tensor has no room for it") {
  const ck_fmha_tensor slot = GENERATE(CK_FMHA_SEQSTART_Q, CK_FMHA_SEQSTART_K);
  const Integers starts{0, 71, 100};
  CHECK(try_with("fmha_fwd", slot, starts).status == CK_OK);
  for (const char* feature : {"bias=elementwise", "has_mask_tensor=1"}) {
    CHECK_THAT(try_with("fmha_fwd", slot, starts, feature), is_invalid({"71", "70"}));
  }
}

// Visiting every head of every sequence would take hours.
TEST_CASE("a million empty sequences with many heads change nothing for the one that has a token") {
  const std::string op =
      GENERATE("fmha_fwd", "fmha_bwd", "fmha_bwd_ograd_dot_o", "fmha_bwd_dqdkdv", "fmha_bwd_convert_dq");
  CAPTURE(op);
  const auto results_among = [&](int batch) {
    Plan plan =
        make_plan("mode=group total_q=1 total_k=1 seqlen_q=1 seqlen_k=1 hdim_q=1 nhead_q=100003 batch=" +
                      std::to_string(batch) + (op == "fmha_bwd" ? " has_sinks=1" : ""),
                  op.c_str());
    Tensors tensors(plan);
    tensors.bind_to(plan);
    Integers starts(batch + 1, 1);
    std::fill_n(starts.begin(), (batch / 3) + 1, 0);
    for (const int32_t list : {CK_FMHA_SEQSTART_Q, CK_FMHA_SEQSTART_K, CK_FMHA_SEQLEN_Q, CK_FMHA_SEQLEN_K}) {
      if (plan.tensor(list).use == CK_USE_UNUSED) continue;
      plan.set_tensor(list, plan.tensor(list).use == CK_USE_REQUIRED ? starts.data() : nullptr);
    }
    REQUIRE(ck_plan_execute(plan.handle(), nullptr) == CK_OK);
    std::vector<std::vector<float>> results;
    for (int32_t slot = 0; slot < plan.info().required_tensors; ++slot) {
      if (plan.tensor(slot).direction != CK_DIRECTION_IN) results.push_back(tensors[slot]);
    }
    return results;
  };
  const bool are_equal = results_among(1'000'000) == results_among(1);
  CHECK(are_equal);
}

}  // namespace
}  // namespace ck::test
