#pragma once

#include <algorithm>

#include "backends/gpu_device.hpp"

namespace ck::portable {

inline bool has_blocks(const Launch& launch) { return std::ranges::count(launch.grid, 0) == 0; }

// An empty grid is no launch. The dispatcher gives these kernels only to a GPU.
template <class Arguments>
void enqueue(const Launch& launch, const Arguments& arguments, Device& device, void* stream,
             GpuDevice::Start start = GpuDevice::Start::after_previous) {
  if (!has_blocks(launch)) return;
  static_cast<GpuDevice&>(device).launch(launch, &arguments, stream, start);
}

}  // namespace ck::portable
