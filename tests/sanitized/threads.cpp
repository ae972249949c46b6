// Sixteen threads create, clone, execute, tune and destroy plans, their own and each other's.
#include <atomic>
#include <cstdlib>
#include <latch>
#include <random>
#include <thread>

#include "sanitized/checks.hpp"
#include "support/attribute_list.hpp"
#include "support/sample_problems.hpp"
#include "support/temporary_folder.hpp"

namespace ck::test {
namespace {

constexpr int thread_count = 16;
constexpr std::array devices{"cpu", "cuda:0", "cuda:2", "hip:0"};

// Where threads leave plans for each other. Relaxed, so that only the library orders their work.
std::array<std::atomic<ck_plan>, 4> shelf;
std::atomic<int> executed;
std::atomic<int> found_destroyed;

ck_plan create(const char* op, const char* device, const char* attributes) {
  const AttributeList list(attributes);
  const std::vector<ck_attribute> given = list.attributes();
  ck_plan plan = 0;
  require_ok(ck_plan_create(op, device, given.data(), given.size(), &plan));
  return plan;
}

// Another thread may destroy the plan at any moment.
bool is_still_there(ck_status status) {
  require(status == CK_OK || status == CK_ERROR_INVALID_HANDLE, "success, or a plan that is gone");
  (status == CK_OK ? executed : found_destroyed).fetch_add(1, std::memory_order_relaxed);
  return status == CK_OK;
}

void execute_a_clone(ck_plan plan) {
  ck_plan clone = 0;
  if (!is_still_there(ck_plan_clone(plan, &clone))) return;
  auto info = blank<ck_plan_info>();
  void* memory = nullptr;
  require_ok(ck_plan_get_info(clone, &info));
  require_ok(ck_plan_bind_scratch(clone, &memory));
  require_ok(ck_plan_execute(clone, nullptr));
  require_ok(ck_plan_destroy(clone));
  require_ok(ck_free(info.device, memory));
}

// Zeros are valid in every tensor.
void execute_without_a_clone(ck_plan plan) {
  auto info = blank<ck_plan_info>();
  if (ck_plan_get_info(plan, &info) != CK_OK) return;
  std::vector<void*> tensors(info.required_tensors);
  for (int32_t slot = 0; slot < info.required_tensors; ++slot) {
    auto tensor = blank<ck_tensor_info>();
    if (ck_plan_get_tensor(plan, slot, &tensor) != CK_OK || tensor.use != CK_USE_REQUIRED) continue;
    const std::vector<float> zeros(tensor.shape[0] * tensor.strides[0]);
    require_ok(ck_allocate(info.device, zeros.size() * sizeof(float), &tensors[slot]));
    require_ok(ck_copy(info.device, tensors[slot], zeros.data(), zeros.size() * sizeof(float), nullptr));
  }
  const ck_arguments arguments{sizeof arguments, tensors.data(), tensors.size(), nullptr, 0, nullptr, 0};
  is_still_there(ck_plan_execute_with(plan, &arguments, nullptr));
  for (void* tensor : tensors) require_ok(ck_free(info.device, tensor));
}

void tune_and_register(int thread) {
  const ck_plan plan = create("gemm", "cpu", "dtype=fp32 m=2 n=2 k=2");
  const ck_tune_options options{sizeof options, 1e-6, 0, nullptr, nullptr};
  const char* json = nullptr;
  require_ok(ck_plan_tune(plan, &options, nullptr, &json));
  require_ok(ck_plan_json(plan, &json));
  require_ok(ck_plan_destroy(plan));
  require_ok(ck_devices_json(&json));

  const std::string name = "idle_" + std::to_string(thread);
  auto key = blank<ck_kernel_key>();
  key.op = "gemm";
  key.stages = thread;
  const auto refuse = [](void*, const ck_problem*, auto*) { return "it takes nothing"; };
  const ck_kernel kernel{sizeof kernel, name.c_str(), "cpu", &key, 0, refuse, refuse, nullptr};
  require_ok(ck_register_kernel(&kernel));
}

// Between them, the threads make every problem on every device, `laps` times.
void work(int thread, int laps) {
  std::mt19937 random(thread);
  const size_t count = laps * sample_problems.size() * devices.size();
  for (size_t turn = thread; turn < count; turn += thread_count) {
    const SampleProblem& problem = sample_problems[turn % sample_problems.size()];
    const char* device = devices[turn / sample_problems.size() % devices.size()];
    const ck_plan own = create(problem.op, device, problem.attributes);
    execute_a_clone(own);
    const ck_plan displaced = shelf[random() % shelf.size()].exchange(own, std::memory_order_relaxed);
    if (displaced != 0) require_ok(ck_plan_destroy(displaced));
    execute_without_a_clone(shelf[random() % shelf.size()].load(std::memory_order_relaxed));
    if (turn < thread_count) tune_and_register(thread);
  }
}

}  // namespace
}  // namespace ck::test

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): one fails the test
  using namespace ck::test;
  const int laps = argc > 1 ? std::stoi(argv[1]) : 4;
  const TemporaryFolder folder(in_memory);
  setenv("CKPLAN_TUNING_CACHE", (folder.path() / "tuning.json").c_str(), 1);
  {
    // They also race for the library's first call.
    std::latch start(thread_count);
    std::array<std::jthread, thread_count> threads;
    for (int number = 0; number < thread_count; ++number) {
      threads[number] = std::jthread([&, number] {
        start.arrive_and_wait();
        work(number, laps);
      });
    }
  }
  std::printf("%d calls found their plan, and %d found it destroyed\n", executed.load(),
              found_destroyed.load());
}
