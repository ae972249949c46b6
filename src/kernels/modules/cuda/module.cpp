// What libckplan_cuda.so holds.
#include "backends/cuda/runtime.hpp"
#include "backends/module_exports.hpp"
#include "backends/runtime_device.hpp"
#include "kernels/hopper/entries.hpp"
#include "kernels/hopper/fmha_instances.hpp"

namespace ck {
namespace {

EntryGroup hopper_group() {
  EntryGroup group{[](std::string_view architecture) { return architecture == hopper::architecture; }, {}};
  hopper::add_forward_entries(group.entries);
  hopper::add_backward_entries(group.entries);
  hopper::add_support_entries(group.entries);
  return group;
}

}  // namespace

std::vector<GpuDevice*> open_module_devices() {
  return RuntimeDevice<cuda::Runtime>::open_all({hopper::architecture, {hopper_group()}});
}

}  // namespace ck
