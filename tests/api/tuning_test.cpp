// ck_plan_tune and ck_plan_bind_scratch. Where a kernel has to lose it fails, so that no test hangs on a
// clock.
#include <catch2/generators/catch_generators.hpp>
#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "api/probe.hpp"
#include "support/temporary_folder.hpp"

namespace ck::test {
namespace {

using Json = nlohmann::json;

constexpr ck_tune_options briefly{sizeof(ck_tune_options), 1e-6, 0, nullptr, nullptr};

struct OwnCache {
  OwnCache() { setenv("CKPLAN_TUNING_CACHE", (folder.path() / "tuning.json").c_str(), 1); }
  ~OwnCache() { setenv("CKPLAN_TUNING_CACHE", "off", 1); }

  TemporaryFolder folder;
};

std::string chooser_of(const Plan& plan) { return Json::parse(plan.json()).at("chosen_by"); }

Outcome try_tune(const Plan& plan, const ck_tune_options* options = &briefly) {
  const char* text = nullptr;
  return outcome(ck_plan_tune(plan.handle(), options, nullptr, &text));
}

// The cost model's choice, which never runs to its end.
Probe& failing_probe() {
  Probe& probe = Probe::make();
  probe.run = [](auto&&...) { return "it broke"; };
  probe.register_it();
  return probe;
}

TEST_CASE_METHOD(OwnCache, "the winner goes before the cost model, and a forced kernel before both") {
  const Probe& probe = failing_probe();
  Plan plan = probe.plan();
  const Plan clone = plan;
  CHECK(chooser_of(plan) == "cost_model");
  const Json report = Json::parse(plan.tune(&briefly));
  CHECK(report["cost_model"]["failure"] == "kernel " + probe.name + " failed: it broke");
  CHECK(report["cache"]["saved"] == true);
  CHECK(report["kernel"] != probe.name);

  for (const Plan& tuned : {plan, probe.plan(), probe.plan("alpha=1 out_dtype=fp32 B.strides=2,1")}) {
    CHECK(report["kernel"] == tuned.info().kernel);
    CHECK(report["settings"] == Json::parse(tuned.json())["settings"]);
    CHECK(chooser_of(tuned) == "tuned");
  }
  for (const Plan& untuned :
       {clone, probe.plan("n=3"), probe.plan("split_k=1"), probe.plan("kernel=" + probe.name)})
    CHECK(untuned.info().kernel == probe.name);

  // A tuned plan is measured against the cost model again, and not against the cache.
  CHECK(Json::parse(plan.tune(&briefly))["cost_model"]["kernel"] == probe.name);
}

TEST_CASE_METHOD(OwnCache, "tuning tries split_k only where it is open, and as far as K allows") {
  const auto splits_tried = [](Plan plan) {
    std::set<int> splits;
    const Json report = Json::parse(plan.tune(&briefly));
    for (const Json& candidate : report["candidates"])
      splits.insert(candidate["settings"].value("split_k", 0));
    return splits;
  };
  const Probe& probe = Probe::make();
  CHECK(splits_tried(probe.plan("k=2")) == std::set{0, 1, 2});
  CHECK(splits_tried(probe.plan("k=2 split_k=2")) == std::set{0});
}

TEST_CASE_METHOD(OwnCache, "tuning keeps a plan's tensors and scalars, and touches none of its memory") {
  Plan plan = make_plan();
  plan.set_real(CK_FMHA_RAW_SCALE, 0.5);
  const Tensors tensors(plan);
  tensors.bind_to(plan);
  std::vector<char> workspace(plan.info().workspace_bytes, 'x');
  plan.set_workspace(workspace.data(), workspace.size());
  plan.tune(&briefly);
  CHECK(are_untouched(plan, tensors));
  CHECK(plan.scalar(CK_FMHA_RAW_SCALE).real == 0.5);
  plan.execute();
  CHECK(hold_result_of(plan, tensors));
  CHECK(std::ranges::count(workspace, 'x') == std::ssize(workspace));
}

TEST_CASE_METHOD(OwnCache, "a dry run shows its progress, changes the plan, and writes nothing") {
  Words steps;
  const auto note = [](void* list, const char* text) { static_cast<Words*>(list)->emplace_back(text); };
  const ck_tune_options options{sizeof options, 1e-6, 1, note, &steps};
  Plan plan = make_plan();
  CHECK(Json::parse(plan.tune(&options))["cache"]["saved"] == false);
  CHECK(steps == Words{"timing candidate 1, cpu_fmha_fwd", "timing the fastest in turns"});
  CHECK(chooser_of(plan) == "tuned");
  CHECK(chooser_of(make_plan()) == "cost_model");
  CHECK(std::filesystem::is_empty(folder.path()));
}

TEST_CASE_METHOD(OwnCache, "what can't be tuned is refused, and nothing is written") {
  const Plan plan = make_plan();
  CHECK_THAT(outcome(ck_plan_tune(plan.handle(), nullptr, nullptr, nullptr)), is_invalid({"json is null"}));
  for (const double seconds : {-1.0, double{NAN}, 1e9}) {
    const ck_tune_options options{sizeof options, seconds, 0, nullptr, nullptr};
    CHECK_THAT(try_tune(plan, &options), is_invalid({"seconds is", "from 0 to 3600"}));
  }
  const ck_tune_options unsized{};
  CHECK_THAT(try_tune(plan, &unsized), is_invalid({"struct_size 0"}));
  CHECK_THAT(try_tune(make_plan("kernel=cpu_fmha_fwd")), is_invalid({"forces cpu_fmha_fwd"}));
  CHECK_THAT(try_tune(make_plan("dtype=bf16", "fmha_fwd", "hip:gfx942")),
             is_refusal(CK_ERROR_NO_DEVICE, {"only plans"}));
  CHECK_THAT(try_tune(make_plan("Q.strides=10000000000000,0,0,1")),
             is_refusal(CK_ERROR_OUT_OF_MEMORY, {"but cpu has"}));
  CHECK(chooser_of(plan) == "cost_model");
  CHECK(std::filesystem::is_empty(folder.path()));
}

// The CPU refuses starts that are out of order, past the end, or too far apart.
TEST_CASE("scratch memory has valid starts for any packed lengths") {
  const std::string lengths =
      GENERATE("total_q=99 total_k=140", "total_q=1000 total_k=1", "total_q=0 total_k=0 batch=0",
               "total_q=99 total_k=99 SEQSTART_Q.strides=-3 SEQSTART_K.strides=0");
  Plan plan = make_plan("mode=group " + lengths, "fmha_bwd");
  const auto memory = plan.bind_scratch();
  CHECK(outcome(ck_plan_execute(plan.handle(), nullptr)).message.empty());
}

TEST_CASE("scratch memory is aligned, and full of real data") {
  Probe& probe = Probe::make();
  probe.run = [](const ck_problem& problem, const ck_kernel_call& call) {
    const ck_tensor_info& a = *problem.tensors[CK_GEMM_A];
    const auto* first_row = static_cast<const float*>(call.tensors[CK_GEMM_A]);
    const std::vector<float> values(first_row + ((a.shape[0] - 1) * a.strides[0]), first_row + a.shape[1]);
    CHECK(reinterpret_cast<uintptr_t>(first_row) % 4096 == 0);
    CHECK(std::ranges::all_of(values,
                              [](float value) { return std::abs(value) >= 0.25 && std::abs(value) < 1; }));
    CHECK(std::ranges::min(values) < -0.99);
    CHECK(std::ranges::max(values) > 0.99);
    return "checked";
  };
  probe.register_it();
  Plan plan = probe.plan("k=33 A.strides=-33,1 alignment=4096");
  CHECK_THAT(outcome(ck_plan_bind_scratch(plan.handle(), nullptr)), is_invalid({"memory is null"}));
  const auto memory = plan.bind_scratch();
  CHECK(outcome(ck_plan_execute(plan.handle(), nullptr)).message.ends_with("checked"));
}

}  // namespace
}  // namespace ck::test
