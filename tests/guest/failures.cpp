// Fails each allocation, and each call into a GPU's runtime, in turn: once, and from there on. Every trial is
// a process of its own, so it also meets the failures of what the library does only the first time.
//
// Where one step allocates thousands of times, the later allocations are sampled. `--all` tries them all.
#include <sys/mman.h>

#include <functional>
#include <string_view>

#include "guest/heap.hpp"
#include "mock_gpu/gpus.hpp"
#include "support/attribute_list.hpp"
#include "support/child.hpp"
#include "support/require.hpp"
#include "support/sample_problems.hpp"
#include "support/temporary_folder.hpp"

namespace ck::test {
namespace {

// Calls the library, undoes what that made, and may leave a digest of the answer. It allocates nothing
// itself.
using Step = std::function<ck_status(size_t& digest)>;

struct Census {
  int64_t allocations;
  int64_t runtime_calls;
  int64_t host_blocks;
  int gpu_blocks;
  size_t digest;
};

bool tries_all = false;
int64_t trials = 0;

Census take_census(const Step& step) {
  static auto* census = static_cast<Census*>(
      mmap(nullptr, sizeof(Census), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const auto count = [&] {
    heap.calls = 0;
    mock::state().calls = 0;
    size_t digest = 0;
    require_ok(step(digest));
    *census = {heap.calls, mock::state().calls, 0, mock::state().blocks, digest};
    require_ok(step(digest));
    census->host_blocks = heap.blocks;
  };
  require(holds_in_a_child(count), "the step to succeed while nothing fails");
  return *census;
}

// `source` is the heap or the runtime.
void survive(const Step& step, const Census& usual, auto& source, int64_t first, int64_t last) {
  source.calls = 0;
  source.first_failure = first;
  source.last_failure = last;
  size_t digest = 0;
  const ck_status status = step(digest);
  source.last_failure = -1;
  require(status != CK_ERROR_INTERNAL && status != CK_ERROR_INVALID_ARGUMENT, "a status that fits the cause");
  require(status == CK_OK ? digest == usual.digest : *ck_last_error() != 0, "the usual answer or a message");
  require(mock::current_device() == -1, "the thread's device to be as it was");

  require_ok(step(digest));
  require(digest == usual.digest, "the usual answer afterwards");
  require(mock::state().events == 0, "no event to be left");
  // Nothing can be freed on a device that can't be entered.
  const int lost = mock::state().blocks - usual.gpu_blocks;
  require(lost == 0 || mock::state().has_refused_entry, "no memory to be left on the GPU");
  require(heap.blocks - lost <= usual.host_blocks, "no memory to be left on the host");
}

// Then takes the step for good.
void try_failures(const std::string& name, const Step& step) {
  const Census usual = take_census(step);
  const auto fail_each = [&](const char* what, auto& source, int64_t count) {
    constexpr int64_t unsampled = 150;
    for (int64_t first = 0; first < count; first += tries_all || first < unsampled ? 1 : first / 20) {
      for (const int64_t last : {first, INT64_MAX}) {
        ++trials;
        if (holds_in_a_child([&] { survive(step, usual, source, first, last); })) continue;
        std::printf("%s: failed at %s %ld of %ld%s\n", name.c_str(), what, first, count,
                    last > first ? " and all later ones" : "");
        std::exit(EXIT_FAILURE);
      }
    }
  };
  fail_each("allocation", heap, usual.allocations);
  fail_each("runtime call", mock::state(), usual.runtime_calls);
  size_t digest = 0;
  require_ok(step(digest));
}

Step json_step(const std::function<ck_status(const char**)>& ask) {
  return [ask](size_t& digest) {
    const char* json = nullptr;
    const ck_status status = ask(&json);
    if (status == CK_OK) digest = std::hash<std::string_view>{}(json);
    return status;
  };
}

Step on_a_clone(ck_plan plan, const std::function<ck_status(ck_plan)>& use) {
  return [=](size_t& /*digest*/) {
    ck_plan clone = 0;
    if (const ck_status status = ck_plan_clone(plan, &clone); status != CK_OK) return status;
    const ck_status status = use(clone);
    require_ok(ck_plan_destroy(clone));
    return status;
  };
}

Step creation(const SampleProblem& problem, const char* device, const AttributeList& list) {
  return [=, attributes = list.attributes()](size_t& digest) {
    ck_plan plan = 0;
    const ck_status status = ck_plan_create(problem.op, device, attributes.data(), attributes.size(), &plan);
    require((status == CK_OK) == (plan != 0), "a handle only with success");
    if (status != CK_OK) return status;
    ck_plan_info info{};
    info.struct_size = sizeof info;
    require_ok(ck_plan_get_info(plan, &info));
    digest = std::hash<std::string_view>{}(info.kernel) + info.workspace_bytes;
    return ck_plan_destroy(plan);
  };
}

// The steps that don't depend on the problem are left to one that `is_thorough`.
void try_plan(const SampleProblem& problem, const char* device, bool is_thorough) {
  const std::string name = std::string(problem.op) + " on " + device + " with " + problem.attributes;
  const AttributeList list(problem.attributes);
  try_failures("creating " + name, creation(problem, device, list));

  ck_plan plan = 0;
  void* scratch = nullptr;
  const std::vector<ck_attribute> attributes = list.attributes();
  require_ok(ck_plan_create(problem.op, device, attributes.data(), attributes.size(), &plan));
  if (is_thorough) {
    try_failures("binding " + name, on_a_clone(plan, [&](ck_plan clone) {
                   const ck_status status = ck_plan_bind_scratch(clone, &scratch);
                   return status == CK_OK ? ck_free(device, scratch) : status;
                 }));
    try_failures("describing " + name, json_step(std::bind_front(ck_plan_json, plan)));
  }
  require_ok(ck_plan_bind_scratch(plan, &scratch));
  try_failures("executing " + name,
               on_a_clone(plan, [](ck_plan clone) { return ck_plan_execute(clone, nullptr); }));
  require_ok(ck_free(device, scratch));
  require_ok(ck_plan_destroy(plan));
}

// It leaves a cache that the next plan must read.
void try_tuning(const char* device) {
  const AttributeList list("dtype=fp32 m=2 n=2 k=2");
  const std::vector<ck_attribute> attributes = list.attributes();
  ck_plan plan = 0;
  require_ok(ck_plan_create("gemm", device, attributes.data(), attributes.size(), &plan));
  try_failures(std::string("tuning on ") + device, on_a_clone(plan, [](ck_plan clone) {
                 const ck_tune_options options{sizeof options, 1e-6, 0, nullptr, nullptr};
                 const char* json = nullptr;
                 return ck_plan_tune(clone, &options, nullptr, &json);
               }));
  try_failures(std::string("reading the cache for ") + device, creation({"gemm", ""}, device, list));
  require_ok(ck_plan_destroy(plan));
}

ck_status register_a_kernel(size_t& /*digest*/) {
  static int32_t priority = -1000;
  ck_kernel_key key{};
  key.struct_size = sizeof key;
  key.op = "gemm";
  const auto refuse = [](void*, const ck_problem*, auto*) { return "it takes nothing"; };
  const ck_kernel kernel{sizeof kernel, "idle", "cpu", &key, ++priority, refuse, refuse, nullptr};
  return ck_register_kernel(&kernel);
}

}  // namespace
}  // namespace ck::test

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): one fails the test
  using namespace ck::test;
  tries_all = argc > 1 && std::string_view(argv[1]) == "--all";
  const TemporaryFolder folder(in_memory);
  setenv("CKPLAN_TUNING_CACHE", (folder.path() / "tuning.json").c_str(), 1);

  try_failures("listing the ops", json_step(ck_ops_json));
  try_failures("listing the kernels", json_step(ck_kernels_json));
  for (const char* device : {"cpu", "cuda:0", "hip:1"}) {
    try_failures(std::string("opening ") + device, [=](size_t&) { return ck_synchronize(device, nullptr); });
    for (const SampleProblem& problem : sample_problems)
      try_plan(problem, device, &problem == &sample_problems[3]);
    try_tuning(device);
  }
  try_failures("listing the devices", json_step(ck_devices_json));
  try_failures("registering a kernel", register_a_kernel);

  std::printf("%ld failures survived\n", trials);
}
