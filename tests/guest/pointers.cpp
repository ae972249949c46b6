// Memory that a GPU can't reach, copies that overlap, and streams that are capturing a graph.
#include <ckplan/ckplan.hpp>
#include <string>

#include "mock_gpu/gpus.hpp"
#include "support/attribute_list.hpp"
#include "support/require.hpp"

namespace ck::test {
namespace {

ckplan::Plan make_plan(const std::string& device) {
  return {"gemm", device, AttributeList("dtype=bf16 m=16 n=16 k=256 split_k=2").attributes()};
}

alignas(4096) std::array<std::byte, 1 << 20> host;

void try_foreign_memory(const std::string& backend) {
  const std::string device = backend + ":0";
  ckplan::Plan plan = make_plan(device);
  const auto scratch = plan.bind_scratch();
  const ckplan::Buffer own(device, host.size());
  const ckplan::Buffer others(backend + ":1", host.size());
  const auto execute = [&](mock::Stream stream = {}) { return ck_plan_execute(plan.handle(), &stream); };

  plan.set_tensor(CK_GEMM_B, others.data());
  require_refusal(execute(), {"for B", "another device's memory", device});
  plan.set_tensor(CK_GEMM_B, host.data());
  require_ok(execute({.is_capturing = true}));  // it could be the graph's own, which is not mapped yet
  require_refusal(execute(), {"for B", "the host's memory", device});
  plan.set_tensor(CK_GEMM_B, own.data());
  require_ok(execute());

  const auto runtime_calls = [&] {
    mock::state().calls = 0;
    require_ok(execute());
    return mock::state().calls.load();
  };
  plan.set_tensor(CK_GEMM_B, static_cast<std::byte*>(own.data()) + (host.size() / 2));
  const int64_t with_a_new_page = runtime_calls();
  require(runtime_calls() < with_a_new_page, "the runtime to be asked about a page only once");

  plan.set_workspace(host.data(), host.size());
  require_refusal(execute(), {"the workspace", "the host's memory"});
}

void try_a_device_that_reaches_the_host(const std::string& device) {
  ckplan::Plan plan = make_plan(device);
  const auto scratch = plan.bind_scratch();
  plan.set_tensor(CK_GEMM_B, host.data());
  require_ok(ck_plan_execute(plan.handle(), nullptr));
}

void try_copies_that_overlap(const char* device) {
  std::array values{1, 2, 3, 4};
  const auto copy_two = [&](int to, int from) {
    return ck_copy(device, &values[to], &values[from], 2 * sizeof(int), nullptr);
  };
  require_refusal(copy_two(1, 0), {"overlap"});
  require_refusal(copy_two(0, 1), {"overlap"});
  require_ok(copy_two(1, 1));
  require_ok(copy_two(2, 0));
  require(values == std::array{1, 2, 1, 2}, "only the last copy to change anything");
}

void try_waiting_for_a_capture(const std::string& device) {
  mock::Stream stream{.is_capturing = true};
  const int from = 1;
  int to = 0;
  require_refusal(ck_synchronize(device.c_str(), &stream), {"capturing"});
  require_refusal(ck_copy(device.c_str(), &to, &from, sizeof to, &stream), {"capturing"});
  require(to == 0, "a refused copy not to be enqueued");
}

}  // namespace
}  // namespace ck::test

int main() {  // NOLINT(bugprone-exception-escape): one fails the test
  for (const std::string backend : {"cuda", "hip"}) {
    ck::test::try_foreign_memory(backend);
    ck::test::try_a_device_that_reaches_the_host(backend + ":1");
    ck::test::try_copies_that_overlap((backend + ":0").c_str());
    ck::test::try_waiting_for_a_capture(backend + ":0");
  }
}
