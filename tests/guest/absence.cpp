// A missing GPU is looked for once. A runtime that only failed is asked again.
#include <ckplan/ckplan.hpp>
#include <string>

#include "mock_gpu/gpus.hpp"
#include "support/attribute_list.hpp"
#include "support/child.hpp"
#include "support/require.hpp"

namespace ck::test {
namespace {

std::string choice_of_auto() {
  return ckplan::Plan("gemm", "auto", AttributeList("dtype=fp32 m=1 n=1 k=1").attributes()).info().device;
}

void require_no_gpu(const char* cause) {
  require(choice_of_auto() == "cpu", "auto to pass over the GPUs");
  for (const char* device : {"cuda:0", "hip:0"}) {
    require(ck_synchronize(device, nullptr) == CK_ERROR_NO_DEVICE, "CK_ERROR_NO_DEVICE");
    require(std::string(ck_last_error()).find(cause) != std::string::npos, cause);
  }
}

void try_an_absence(mock::Machine machine) {
  mock::state().machine = machine;
  require_no_gpu(" GPU");
  require(mock::state().calls.exchange(0) > 0, "the runtimes to be asked");
  require_no_gpu(" GPU");
  require(mock::state().calls == 0, "the runtimes not to be asked again");
}

void try_a_lack_of_memory() {
  mock::state().last_failure = INT64_MAX;
  require_no_gpu("failed at");
  mock::state().last_failure = -1;
  require(choice_of_auto() == "cuda:0", "auto to find the GPU now");
  require_ok(ck_synchronize("hip:0", nullptr));
}

}  // namespace
}  // namespace ck::test

int main() {  // NOLINT(bugprone-exception-escape): one fails the test
  using namespace ck::test;
  using enum ck::mock::Machine;
  for (const auto machine : {without_gpus, with_an_old_driver})
    require(holds_in_a_child([=] { try_an_absence(machine); }), "an absence to be remembered");
  require(holds_in_a_child(try_a_lack_of_memory), "a failure to be forgotten");
}
