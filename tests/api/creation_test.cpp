// Making, cloning and destroying plans.
#include <limits>

#include "api/fixture.hpp"

namespace ck::test {
namespace {

// The small problem, and one more attribute as a caller might have got it wrong.
Outcome try_with(const ck_attribute& extra) {
  const AttributeList list(small_problem);
  std::vector<ck_attribute> attributes = list.attributes();
  attributes.push_back(extra);
  return try_create("fmha_fwd", "cpu", attributes);
}

std::vector<Outcome> every_call_on(ck_plan plan) {
  const auto ask = [&]<class Info>(Info info, auto getter, auto... index) {
    info.struct_size = sizeof info;
    return outcome(getter(plan, index..., &info));
  };
  const ck_arguments arguments{sizeof arguments, nullptr, 0, nullptr, 0, nullptr, 0};
  const char* json = nullptr;
  ck_plan clone = 0;
  return {ask(ck_plan_info{}, ck_plan_get_info),
          ask(ck_launch_info{}, ck_plan_get_launch, 0),
          ask(ck_tensor_info{}, ck_plan_get_tensor, 0),
          ask(ck_scalar_info{}, ck_plan_get_scalar, 0),
          outcome(ck_plan_json(plan, &json)),
          outcome(ck_plan_clone(plan, &clone)),
          outcome(ck_plan_set_tensor(plan, 0, nullptr)),
          outcome(ck_plan_set_scalar_int(plan, 0, 1)),
          outcome(ck_plan_set_scalar_real(plan, 0, 1)),
          outcome(ck_plan_set_workspace(plan, nullptr, 0)),
          outcome(ck_plan_execute(plan, nullptr)),
          outcome(ck_plan_execute_with(plan, &arguments, nullptr)),
          outcome(ck_plan_destroy(plan))};
}

TEST_CASE("every call refuses a null, stale or made-up handle") {
  const ck_plan stale = make_plan().handle();
  const Plan successor = make_plan();
  for (const auto& [handle, cause] : {std::pair{ck_plan{0}, "null"},
                                      {stale, "destroyed"},
                                      {1, "did not come from"},
                                      {~ck_plan{0}, "did not come from"},
                                      {successor.handle() + (ck_plan{1} << 32), "did not come from"}}) {
    for (const Outcome& result : every_call_on(handle)) {
      CHECK_THAT(result, is_refusal(CK_ERROR_INVALID_HANDLE, {"handle", cause}));
    }
  }
  CHECK(successor.info().op == std::string("fmha_fwd"));
}

TEST_CASE("null arguments are named") {
  const AttributeList list(small_problem);
  const std::vector<ck_attribute> attributes = list.attributes();
  ck_plan plan = 0;
  CHECK_THAT(try_create(nullptr, "cpu", attributes), is_invalid({"op is null"}));
  CHECK_THAT(try_create("fmha_fwd", nullptr, attributes), is_invalid({"device is null"}));
  CHECK_THAT(outcome(ck_plan_create("fmha_fwd", "cpu", nullptr, 3, &plan)),
             is_invalid({"attributes is null"}));
  CHECK_THAT(outcome(ck_plan_create("fmha_fwd", "cpu", attributes.data(), attributes.size(), nullptr)),
             is_invalid({"plan is null"}));
  CHECK_THAT(outcome(ck_plan_clone(make_plan().handle(), nullptr)), is_invalid({"clone is null"}));
  CHECK_THAT(try_with(ck_int(nullptr, 1)), is_invalid({"attribute 6", "null name"}));
  CHECK_THAT(try_with(ck_word("mask", nullptr)), is_invalid({"'mask'", "null word"}));
  CHECK_THAT(try_with(ck_list("Q.strides", nullptr, 4)), is_invalid({"'Q.strides'"}));
}

TEST_CASE("an unknown name gets the nearest known one") {
  CHECK_THAT(try_plan("", "fmha_fw"), is_invalid({"'fmha_fw'", "did you mean 'fmha_fwd'"}));
  CHECK_THAT(try_plan("", "convolution"), is_invalid({"'convolution'", "choose from fmha_fwd"}));
  CHECK_THAT(try_plan("nheads_k=1"), is_invalid({"'nheads_k'", "did you mean 'nhead_k'"}));
  CHECK_THAT(try_plan("q.strides=1,1,1,1"), is_invalid({"did you mean 'Q.strides'"}));
  CHECK_THAT(try_plan("mask=causal"), is_invalid({"'mask'", "'causal'", "top_left, bottom_right"}));
  const std::string kernel = make_plan().info().kernel;
  CHECK_THAT(try_plan("kernel=" + kernel + "x"), is_invalid({"did you mean '" + kernel + "'"}));
}

TEST_CASE("a long or unprintable name gives a short, printable message") {
  CHECK_THAT(try_with(ck_int("a\n\xff", 1)), is_invalid({R"('a\x0a\xff')"}));
  for (const char letter : {'x', '\xff'}) {
    const Outcome result = try_with(ck_int(std::string(1'000'000, letter).c_str(), 1));
    CHECK_THAT(result, is_invalid({"...'", "MASK.strides"}));
  }
}

TEST_CASE("attributes that are missing, repeated or of the wrong kind") {
  CHECK_THAT(try_create("fmha_fwd", "cpu", {}), is_invalid({"needs the attribute 'dtype'"}));
  CHECK_THAT(try_with(ck_int("batch", 2)), is_invalid({"'batch'", "twice"}));
  CHECK_THAT(try_plan("batch=2.5"), is_invalid({"'batch'", "integer", "real"}));
  CHECK_THAT(try_plan("dtype=1"), is_invalid({"'dtype'", "word", "integer"}));
  CHECK(try_with(ck_int("softcap", 0)).status == CK_OK);
  ck_attribute garbled = ck_int("nhead_k", 1);
  garbled.kind = 9;
  CHECK_THAT(try_with(garbled), is_invalid({"'nhead_k'", "kind 9"}));
}

TEST_CASE("sizes that are negative or overflow") {
  for (const std::string name : {"batch", "nhead_q", "nhead_k", "seqlen_q", "seqlen_k", "hdim_q", "hdim_v"}) {
    for (const char* value : {"-1", "4294967298", "9223372036854775807", "-9223372036854775808"}) {
      CHECK_THAT(try_plan(name + '=' + value), is_invalid({name, value, "must be from"}));
    }
  }
  CHECK_THAT(try_plan("batch=2000000000 nhead_q=2000000000 seqlen_q=500000000"),
             is_invalid({"Q", "overflows"}));
  CHECK_THAT(try_plan("K.strides=9223372036854775807,16,8,1"), is_invalid({"K.strides", "overflow"}));
  CHECK_THAT(try_plan("V.strides=1120,-9223372036854775808,8,1"), is_invalid({"V.strides", "overflow"}));
  CHECK_THAT(try_with(ck_real("softcap", std::numeric_limits<double>::quiet_NaN())),
             is_invalid({"'softcap'", "nan"}));

  const ck_attribute one = ck_int("batch", 1);
  ck_plan plan = 0;
  CHECK_THAT(outcome(ck_plan_create("fmha_fwd", "cpu", &one, SIZE_MAX, &plan)),
             is_invalid({"attribute_count"}));
}

TEST_CASE("strides and alignments that can't be right") {
  CHECK_THAT(try_plan("Q.strides=16,8,1"), is_invalid({"Q.strides", "3 entries", "needs 4"}));
  CHECK_THAT(try_plan("O.strides=0,16,8,1"), is_invalid({"O.strides", "overlap"}));
  CHECK_THAT(try_plan("DK.strides=1120,15,8,1", "fmha_bwd"), is_invalid({"DK.strides", "overlap"}));
  CHECK_THAT(try_plan("alignment=24"), is_invalid({"'alignment'", "24", "power of two"}));
  CHECK_THAT(try_plan("alignment=0"), is_invalid({"'alignment'"}));
}

TEST_CASE("every back end takes every feature") {
  for (const std::string changes :
       {"mode=group total_q=9 total_k=9", "bias=elementwise", "bias=alibi", "dropout_p=0.1", "softcap=30",
        "has_sinks=1", "has_dlse=1", "has_mask_tensor=1", "is_deterministic=1"}) {
    for (const char* op : {"fmha_fwd", "fmha_bwd"}) {
      for (const char* device : {"cpu", "cuda:sm_80", "cuda:sm_90", "hip:gfx942"}) {
        CAPTURE(changes, op, device);
        CHECK(try_plan("dtype=fp16 " + changes, op, device).status == CK_OK);
      }
    }
  }
}

TEST_CASE("a kernel is forced only where it fits") {
  const std::string kernel = make_plan().info().kernel;
  CHECK(make_plan("kernel=" + kernel).info().kernel == kernel);
  CHECK_THAT(try_plan("kernel=" + kernel, "fmha_bwd"), is_invalid({kernel, "fmha_bwd"}));
  CHECK_THAT(try_plan("kernel=" + kernel, "fmha_fwd", "hip:gfx942"), is_invalid({kernel, "hip"}));
  const std::string portable = make_plan("dtype=fp16", "fmha_fwd", "cuda:sm_80").info().kernel;
  CHECK_THAT(try_plan("dtype=fp16 softcap=1 kernel=" + portable, "fmha_fwd", "cuda:sm_80"),
             is_refusal(CK_ERROR_UNSUPPORTED, {portable, "softcap"}));
}

TEST_CASE("attributes from a later header work, and ones with no size don't") {
  struct Grown {
    ck_attribute known;
    int64_t unknown;
  };
  const AttributeList list(small_problem);
  std::vector<Grown> grown;
  for (const ck_attribute& attribute : list.attributes())
    grown.emplace_back(Grown{attribute, -1}).known.struct_size = sizeof(Grown);
  ck_plan plan = 0;
  REQUIRE(ck_plan_create("fmha_fwd", "cpu", &grown[0].known, grown.size(), &plan) == CK_OK);
  CHECK(ck_plan_destroy(plan) == CK_OK);

  ck_attribute unsized = ck_int("nhead_k", 1);
  unsized.struct_size = 0;
  CHECK_THAT(try_create("fmha_fwd", "cpu", {unsized}), is_invalid({"attributes", "struct_size 0"}));
  CHECK_THAT(try_with(unsized), is_invalid({"attributes[6]", "struct_size 0"}));
}

TEST_CASE("a clone starts with the bindings, and is independent from then on") {
  Plan original = make_plan();
  const Tensors tensors(original);
  tensors.bind_to(original);
  original.set_real(CK_FMHA_RAW_SCALE, 0.5);
  const Plan clone = original;
  original.set_real(CK_FMHA_RAW_SCALE, 2);
  original.set_tensor(CK_FMHA_Q, nullptr);
  CHECK(clone.scalar(CK_FMHA_RAW_SCALE).real == 0.5);
  original = make_plan("batch=1");
  clone.execute();
  CHECK(hold_result_of(clone, tensors));
}

TEST_CASE("a clone leaves the original's workspace alone") {
  Plan original = make_plan();
  const Tensors tensors(original);
  tensors.bind_to(original);
  const std::vector<char> before(original.info().workspace_bytes, 'x');
  REQUIRE(!before.empty());
  std::vector<char> workspace = before;
  original.set_workspace(workspace.data(), workspace.size());
  Plan(original).execute();
  CHECK(workspace == before);
  original.execute();
  CHECK(workspace != before);
}

TEST_CASE("the C++ wrapper throws the status and the message") {
  try {
    make_plan("batch=-1");
    FAIL("nothing was thrown");
  } catch (const ckplan::Error& error) {
    CHECK_THAT((Outcome{error.status(), error.what()}), is_invalid({"'batch' is -1"}));
  }
}

}  // namespace
}  // namespace ck::test
