#pragma once

#include <span>
#include <string>

#include "backends/gpu_device.hpp"

namespace ck {

struct GpuModule {
  std::span<GpuDevice* const> devices;
  std::string absence;  // why there are no devices
};

// Loads the back end's module from the library's own folder, the first time that it is asked for.
const GpuModule& gpu_module(Backend backend);

}  // namespace ck
