// Tuning on a GPU's events, through the HIP module. CTest gives it a gfx942 as hip:1.
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <ckplan/ckplan.hpp>
#include <nlohmann/json.hpp>

#include "emulator/machine.hpp"
#include "support/attribute_list.hpp"

namespace ck::test {
namespace {

using Catch::Matchers::ContainsSubstring;

struct SmallPlan {
  ckplan::Plan plan{
      "fmha_fwd", "hip:1",
      AttributeList("dtype=bf16 batch=1 nhead_q=1 seqlen_q=9 seqlen_k=9 hdim_q=32").attributes()};
  ck_tune_options briefly{sizeof briefly, 1e-6, 0, nullptr, nullptr};
  emulator::Recorder recorder;
};

TEST_CASE_METHOD(SmallPlan, "tuning launches on the plan's device and the caller's stream") {
  ihipStream_t stream;
  const auto report = nlohmann::json::parse(plan.tune(&briefly, &stream));
  CHECK(report.at("time_us") > 0);
  REQUIRE_FALSE(recorder.launches.empty());
  for (const emulator::KernelLaunch& launched : recorder.launches) {
    CHECK(launched.device == 1);
    CHECK(launched.stream == &stream);
  }
  int current = -1;
  hipGetDevice(&current);
  CHECK(current == 0);
}

TEST_CASE_METHOD(SmallPlan, "tuning refuses a stream that is capturing, and fails with a broken device") {
  ihipStream_t stream{hipStreamCaptureStatusActive};
  CHECK_THROWS_WITH(plan.tune(&briefly, &stream), ContainsSubstring("capturing a graph"));
  CHECK(recorder.launches.empty());
  recorder.launch_refusal = "the card has fallen off the bus";
  CHECK_THROWS_WITH(plan.tune(&briefly), ContainsSubstring("fallen off the bus"));
}

}  // namespace
}  // namespace ck::test
