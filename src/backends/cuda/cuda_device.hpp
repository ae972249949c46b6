#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backends/gpu_device.hpp"

namespace ck::cuda {

// A compiled kernel, under the name that its launches use.
struct Entry {
  std::string name;
  const void* function = nullptr;
  size_t shared_bytes = 0;
};

// Every device that the driver shows. `entries` are compiled for `architecture`.
std::vector<GpuDevice*> open_devices(std::span<const Entry> entries, std::string_view architecture);

}  // namespace ck::cuda
