// The two exports of libckplan_cuda.so.
#include <type_traits>

#include "build_stamp.hpp"
#include "kernels/hopper/entries.hpp"
#include "kernels/hopper/fmha_instances.hpp"

extern "C" CK_API const char* ck_module_build() { return ck::build_stamp; }

extern "C" CK_API void ck_module_devices(std::span<ck::GpuDevice* const>& devices) {
  // Never destroyed, like the devices that refer to them.
  static auto& entries = *new std::vector<ck::cuda::Entry>;
  static auto& opened = *new std::vector<ck::GpuDevice*>;
  ck::hopper::add_forward_entries(entries);
  ck::hopper::add_backward_entries(entries);
  ck::hopper::add_support_entries(entries);
  opened = ck::cuda::open_devices(entries, ck::hopper::architecture);
  devices = opened;
}

static_assert(std::is_same_v<decltype(ck_module_build), ck::ModuleBuild>);
static_assert(std::is_same_v<decltype(ck_module_devices), ck::ModuleDevices>);
