#include "backends/hip/runtime.hpp"

#include <tuple>

#include "base/message.hpp"

namespace ck::hip {

DeviceScope::DeviceScope(int device) : device_(device) {
  Runtime::check(hipGetDevice(&callers_device_), "reading the current device");
  if (device_ != callers_device_) Runtime::check(hipSetDevice(device_), "choosing the device");
}

DeviceScope::~DeviceScope() {
  if (device_ != callers_device_) std::ignore = hipSetDevice(callers_device_);
}

void Runtime::check(hipError_t result, std::string_view action) {
  if (result == hipSuccess) return;
  // Otherwise the caller would find this error again, and blame its own next launch.
  std::ignore = hipGetLastError();
  fail(result == hipErrorOutOfMemory ? CK_ERROR_OUT_OF_MEMORY : CK_ERROR_RUNTIME, "HIP failed at {}: {} ({})",
       action, hipGetErrorString(result), hipGetErrorName(result));
}

int Runtime::count_devices() {
  int count = 0;
  const hipError_t result = hipGetDeviceCount(&count);
  if (result == hipErrorNoDevice) {
    fail(CK_ERROR_NO_DEVICE, "HIP finds no AMD GPU; it needs one, its driver, and access to /dev/kfd");
  }
  check(result, "counting devices");
  return count;
}

// The runtime appends the modes that the device is in, as in "gfx942:sramecc+:xnack-".
std::string Runtime::architecture_of(const Properties& properties) {
  const std::string name = properties.gcnArchName;
  return name.substr(0, name.find(':'));
}

hipError_t Runtime::launch(const Entry& entry, const Launch& launch, void** arguments, Stream stream,
                           GpuDevice::Start /*start*/) {
  return hipLaunchKernel(entry.function, dim3(launch.grid[0], launch.grid[1], launch.grid[2]),
                         dim3(launch.block_size), arguments, entry.shared_bytes, stream);
}

void Runtime::encode(const tile::TensorMapLayout& /*layout*/, tile::TensorMap& /*map*/) {
  fail(CK_ERROR_INTERNAL, "HIP has no tensor maps");
}

}  // namespace ck::hip
