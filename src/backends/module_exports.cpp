// The two exports of every GPU module.
#include "backends/module_exports.hpp"

#include <ckplan/ckplan.h>

#include <type_traits>

#include "build_stamp.hpp"

extern "C" CK_API const char* ck_module_build() { return ck::build_stamp; }

extern "C" CK_API void ck_module_devices(std::span<ck::GpuDevice* const>& devices) {
  // Never destroyed, like the devices.
  static const auto& opened = *new std::vector(ck::open_module_devices());
  devices = opened;
}

static_assert(std::is_same_v<decltype(ck_module_build), ck::ModuleBuild>);
static_assert(std::is_same_v<decltype(ck_module_devices), ck::ModuleDevices>);
