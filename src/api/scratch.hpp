// Made-up operands for any problem, to time it on.
#pragma once

#include <memory>
#include <vector>

#include "backends/device.hpp"
#include "base/problem.hpp"

namespace ck {

struct FreeOnDevice {
  Device* device = nullptr;
  void operator()(void* data) const noexcept;
};
using DeviceMemory = std::unique_ptr<void, FreeOnDevice>;

// Refuses more than the device has: the host would promise it, and end the process once it is touched.
DeviceMemory allocate_on(Device& device, double bytes);

struct Scratch {
  DeviceMemory memory;
  std::vector<void*> tensors;  // by slot: the required ones, with random inputs and valid indices
  void* workspace = nullptr;
};

Scratch make_scratch(const Problem& problem, size_t workspace_bytes, Device& device, void* stream = nullptr);

}  // namespace ck
