#pragma once

#include "backends/gpu_device.hpp"

namespace ck::hopper {

// Where one execution's launches go.
class GpuQueue {
 public:
  // The dispatcher gives a Hopper kernel only to a CUDA device.
  GpuQueue(Device& device, void* stream) : device_(static_cast<GpuDevice&>(device)), stream_(stream) {}

  // An empty grid is no launch.
  template <class Arguments>
  void launch(const Launch& launch, const Arguments& arguments) const {
    if (launch.grid[0] > 0)
      device_.launch(launch, static_cast<const void*>(&arguments), stream_, GpuDevice::Start::early);
  }

  [[nodiscard]] tile::TensorMap encode(const tile::TensorMapLayout& layout) const {
    tile::TensorMap map;
    device_.encode(layout, map);
    return map;
  }

 private:
  GpuDevice& device_;
  void* stream_;
};

}  // namespace ck::hopper
