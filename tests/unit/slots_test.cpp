// The attention ops' slots: their numbers, uses, shapes and first values.
#include <numbers>

#include "base/message.hpp"
#include "unit/fixture.hpp"

namespace ck::test {
namespace {

constexpr const char* group_mode = "mode=group total_q=300 total_k=700 ";

// The slots in use, as in "Q K >O": > marks an output, + one that is added to, and ? an optional one.
std::string tensors_of(const char* op, const std::string& changes = "") {
  const Plan plan = make_plan(changes, op);
  std::string text;
  for (const TensorSlot& slot : plan.problem().tensors) {
    if (slot.use == CK_USE_UNUSED) continue;
    text += std::array{" ", " >", " +"}[slot.direction] + std::string(slot.name);
    if (slot.use == CK_USE_OPTIONAL) text += '?';
  }
  return text.substr(1);
}

std::string form_of(const Plan& plan, ck_fmha_tensor slot) {
  const TensorDesc& desc = plan.problem().tensors[slot].desc;
  return std::string(name_of(desc.dtype)) + ' ' + listed(desc.used_shape());
}

std::array<int, 2> counts_of(const std::string& changes, const char* op = "fmha_bwd_dqdkdv") {
  const ck_plan_info info = make_plan(changes, op).info();
  return {info.required_tensors, info.required_scalars};
}

#define NAMED(slot) std::pair<int, std::string>(CK_FMHA_##slot, #slot)

TEST_CASE("all five ops number their slots as the header does") {
  const std::array tensors{
      NAMED(Q),          NAMED(K),          NAMED(V),        NAMED(LSE),       NAMED(DO),    NAMED(D),
      NAMED(DQ_ACC),     NAMED(DK),         NAMED(DV),       NAMED(BIAS),      NAMED(DBIAS), NAMED(RANDVAL),
      NAMED(SEQSTART_Q), NAMED(SEQSTART_K), NAMED(SEQLEN_Q), NAMED(SEQLEN_K),  NAMED(O),     NAMED(DQ),
      NAMED(DLSE),       NAMED(SINKS),      NAMED(DSINKS),   NAMED(RNG_STATE), NAMED(MASK)};
  const std::array scalars{NAMED(RAW_SCALE),         NAMED(SCALE),       NAMED(NUM_HEAD_Q),
                           NAMED(NHEAD_RATIO_QK),    NAMED(P_UNDROP),    NAMED(RP_UNDROP),
                           NAMED(DROP_SEED),         NAMED(DROP_OFFSET), NAMED(WINDOW_SIZE_LEFT),
                           NAMED(WINDOW_SIZE_RIGHT), NAMED(MASK_TYPE),   NAMED(SOFTCAP)};
  const auto check_numbers = [](const auto& expected, const auto& slots) {
    REQUIRE(slots.size() == expected.size());
    for (int slot = 0; slot < std::ssize(slots); ++slot)
      CHECK(expected[slot] == std::pair(slot, std::string(slots[slot].name)));
  };
  for (const char* op :
       {"fmha_fwd", "fmha_bwd", "fmha_bwd_ograd_dot_o", "fmha_bwd_dqdkdv", "fmha_bwd_convert_dq"}) {
    const Plan plan = make_plan("", op);
    check_numbers(tensors, plan.problem().tensors);
    check_numbers(scalars, plan.problem().scalars);
  }
}

TEST_CASE("what each op reads and writes") {
  CHECK(tensors_of("fmha_fwd") == "Q K V >LSE >O");
  CHECK(tensors_of("fmha_bwd") == "Q K V LSE DO >DK >DV O >DQ");
  CHECK(tensors_of("fmha_bwd_ograd_dot_o") == "DO >D O");
  CHECK(tensors_of("fmha_bwd_dqdkdv") == "Q K V LSE DO D +DQ_ACC >DK >DV");
  CHECK(tensors_of("fmha_bwd_convert_dq") == "DQ_ACC >DQ");
}

TEST_CASE("what each op reads and writes with every feature") {
  const std::string all = std::string(group_mode) +
                          "bias=elementwise has_bias_grad=1 dropout_p=0.1 has_rng_state=1 has_sinks=1 "
                          "has_dlse=1 has_mask_tensor=1";
  const std::string sequences = "SEQSTART_Q SEQSTART_K SEQLEN_Q? SEQLEN_K? ";
  CHECK(tensors_of("fmha_fwd", all) == "Q K V >LSE BIAS >RANDVAL? " + sequences + ">O SINKS RNG_STATE MASK");
  CHECK(tensors_of("fmha_bwd", all) == "Q K V LSE DO >DK >DV BIAS >DBIAS >RANDVAL? " + sequences +
                                           "O >DQ DLSE SINKS >DSINKS RNG_STATE MASK");
  CHECK(tensors_of("fmha_bwd_ograd_dot_o", all) == "LSE DO >D SEQSTART_Q SEQLEN_Q? O DLSE SINKS >DSINKS");
  CHECK(tensors_of("fmha_bwd_dqdkdv", all) ==
        "Q K V LSE DO D +DQ_ACC >DK >DV BIAS >DBIAS >RANDVAL? " + sequences + "RNG_STATE MASK");
  CHECK(tensors_of("fmha_bwd_convert_dq", all) == "DQ_ACC SEQSTART_Q SEQLEN_Q? >DQ");
}

TEST_CASE("the middle stage's required counts, for every mix of features") {
  using Bias = std::pair<const char*, int>;
  for (const auto& [bias, tensors_for_bias] : {Bias{"", 9},
                                               {"bias=alibi ", 10},
                                               {"bias=elementwise ", 10},
                                               {"bias=elementwise has_bias_grad=1 ", 11}}) {
    for (const std::string mask : {"none", "top_left", "bottom_right", "generic"}) {
      const std::string changes = bias + ("mask=" + mask + ' ');
      const bool has_mask = mask != "none";
      CAPTURE(changes);
      CHECK(counts_of(changes) == std::array{tensors_for_bias, has_mask ? 11 : 4});
      CHECK(counts_of(changes + "is_deterministic=1") == counts_of(changes));
      CHECK(counts_of(changes + "dropout_p=0.1") == std::array{12, has_mask ? 11 : 8});
      CHECK(counts_of(changes + group_mode) == std::array{16, has_mask ? 11 : 4});
      CHECK(counts_of(changes + group_mode + "dropout_p=0.1") == std::array{16, has_mask ? 11 : 8});
    }
  }
}

TEST_CASE("every other required count is the highest slot in use, plus one") {
  CHECK(counts_of("softcap=30") == std::array{9, 12});
  CHECK(counts_of("dropout_p=0.1 has_rng_state=1") == std::array{22, 8});
  CHECK(counts_of("has_mask_tensor=1") == std::array{23, 4});
  CHECK(counts_of("has_sinks=1 has_dlse=1") == std::array{9, 4});
  CHECK(counts_of("", "fmha_fwd") == std::array{17, 4});
  CHECK(counts_of("has_sinks=1", "fmha_fwd") == std::array{20, 4});
  CHECK(counts_of("mask=top_left", "fmha_bwd") == std::array{18, 11});
  CHECK(counts_of("has_dlse=1", "fmha_bwd") == std::array{19, 4});
  CHECK(counts_of("has_sinks=1", "fmha_bwd") == std::array{21, 4});
  CHECK(counts_of("mask=top_left", "fmha_bwd_ograd_dot_o") == std::array{17, 0});
  CHECK(counts_of("", "fmha_bwd_convert_dq") == std::array{18, 0});
}

TEST_CASE("types and shapes in batch mode") {
  CHECK(form_of(make_plan(), CK_FMHA_V) == "fp16 5, 200, 6, 64");
  const std::string changes =
      "dtype=bf16 nhead_k=3 hdim_v=48 has_sinks=1 has_dlse=1 dropout_p=0.1 has_rng_state=1 has_mask_tensor=1";
  const Plan plan = make_plan(changes, "fmha_bwd");
  for (const auto slot : {CK_FMHA_Q, CK_FMHA_DQ}) CHECK(form_of(plan, slot) == "bf16 5, 100, 6, 64");
  for (const auto slot : {CK_FMHA_K, CK_FMHA_DK}) CHECK(form_of(plan, slot) == "bf16 5, 200, 3, 64");
  for (const auto slot : {CK_FMHA_V, CK_FMHA_DV}) CHECK(form_of(plan, slot) == "bf16 5, 200, 3, 48");
  for (const auto slot : {CK_FMHA_O, CK_FMHA_DO}) CHECK(form_of(plan, slot) == "bf16 5, 100, 6, 48");
  for (const auto slot : {CK_FMHA_LSE, CK_FMHA_DLSE}) CHECK(form_of(plan, slot) == "fp32 5, 6, 100");
  for (const auto slot : {CK_FMHA_SINKS, CK_FMHA_DSINKS}) CHECK(form_of(plan, slot) == "fp32 6");
  CHECK(form_of(plan, CK_FMHA_RANDVAL) == "uint8 5, 6, 100, 200");
  CHECK(form_of(plan, CK_FMHA_MASK) == "bool 5, 6, 100, 200");
  CHECK(form_of(plan, CK_FMHA_RNG_STATE) == "int64 2");
  CHECK(form_of(make_plan(changes), CK_FMHA_D) == "fp32 5, 6, 100");
  CHECK(form_of(make_plan(changes), CK_FMHA_DQ_ACC) == "fp32 5, 100, 6, 64");
}

TEST_CASE("types and shapes in group mode") {
  const Plan plan = make_plan(std::string(group_mode) + "nhead_k=3");
  CHECK(form_of(plan, CK_FMHA_Q) == "fp16 300, 6, 64");
  CHECK(form_of(plan, CK_FMHA_DK) == "fp16 700, 3, 64");
  for (const auto slot : {CK_FMHA_LSE, CK_FMHA_D}) CHECK(form_of(plan, slot) == "fp32 6, 300");
  for (const auto slot : {CK_FMHA_SEQSTART_Q, CK_FMHA_SEQSTART_K}) CHECK(form_of(plan, slot) == "int32 6");
  for (const auto slot : {CK_FMHA_SEQLEN_Q, CK_FMHA_SEQLEN_K}) CHECK(form_of(plan, slot) == "int32 5");
}

TEST_CASE("a bias, and its gradient summed over the broadcast axes") {
  CHECK(form_of(make_plan("bias=alibi"), CK_FMHA_BIAS) == "fp32 6");
  const std::string with_gradient = "bias=elementwise has_bias_grad=1 ";
  CHECK(form_of(make_plan(with_gradient), CK_FMHA_DBIAS) == "fp16 5, 6, 100, 200");
  const Plan broadcast = make_plan(with_gradient + "bias_dtype=fp32 BIAS.strides=0,200,0,1");
  CHECK(form_of(broadcast, CK_FMHA_BIAS) == "fp32 5, 6, 100, 200");
  CHECK(form_of(broadcast, CK_FMHA_DBIAS) == "fp32 1, 6, 1, 200");
}

TEST_CASE("scalars start at what the attributes imply") {
  const Scalars values =
      make_plan("nhead_k=2 hdim_v=32 dropout_p=0.75 mask=bottom_right window_left=7 softcap=30")
          .problem()
          .initial_scalars;
  CHECK(values[CK_FMHA_RAW_SCALE].real == 0.125);
  CHECK(values[CK_FMHA_SCALE].real == 0.125 * std::numbers::log2e);
  CHECK(values[CK_FMHA_NUM_HEAD_Q].integer == 6);
  CHECK(values[CK_FMHA_NHEAD_RATIO_QK].integer == 3);
  CHECK(values[CK_FMHA_P_UNDROP].real == 0.25);
  CHECK(values[CK_FMHA_RP_UNDROP].real == 4);
  CHECK(values[CK_FMHA_DROP_SEED].integer == 0);
  CHECK(values[CK_FMHA_DROP_OFFSET].integer == 0);
  CHECK(values[CK_FMHA_WINDOW_SIZE_LEFT].integer == 7);
  CHECK(values[CK_FMHA_WINDOW_SIZE_RIGHT].integer == 0);
  CHECK(values[CK_FMHA_SOFTCAP].real == 30);
  // The real head dimension counts, not the instance's.
  CHECK(make_plan("hdim_q=16").scalar_info(CK_FMHA_RAW_SCALE).real == 0.25);
  int mask_type = 0;
  for (const std::string mask : {"none", "top_left", "bottom_right", "generic"}) {
    CHECK(make_plan("mask=" + mask).scalar_info(CK_FMHA_MASK_TYPE).integer == mask_type++);
  }
}

}  // namespace
}  // namespace ck::test
