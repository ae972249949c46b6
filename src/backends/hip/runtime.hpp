// The HIP runtime, under the names that RuntimeDevice uses. The process shares it with the caller.
#pragma once

#include <hip/hip_runtime_api.h>

#include <string>

#include "backends/entry.hpp"
#include "backends/gpu_device.hpp"

static_assert(HIP_VERSION_MAJOR >= 6, "the HIP module needs ROCm 6 or later; -DCKPLAN_HIP=OFF leaves it out");

namespace ck::hip {

// Makes a device the thread's current one for a scope, and then the caller's again.
class DeviceScope {
 public:
  explicit DeviceScope(int device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

  // HIP has no other.
  static constexpr bool is_in_primary_context() { return true; }

 private:
  int device_;
  int callers_device_ = 0;
};

struct Runtime {
  using Stream = hipStream_t;
  using Event = hipEvent_t;
  using Scope = DeviceScope;
  using Properties = hipDeviceProp_t;

  static constexpr Backend backend = Backend::hip;
  static constexpr auto any_direction = hipMemcpyDefault;
  static constexpr auto not_capturing = hipStreamCaptureStatusNone;
  static constexpr auto max_shared_bytes = hipFuncAttributeMaxDynamicSharedMemorySize;

  // Where a type is written out, it chooses among overloads.
  static constexpr auto get_properties = hipGetDeviceProperties;
  static constexpr hipError_t (*allocate)(void**, size_t) = hipMalloc;
  static constexpr auto free = hipFree;
  static constexpr auto free_in_order = hipFreeAsync;
  static constexpr auto copy = hipMemcpyAsync;
  static constexpr auto synchronize = hipStreamSynchronize;
  static constexpr auto fill = hipMemsetAsync;
  static constexpr auto create_event = hipEventCreate;
  static constexpr auto destroy_event = hipEventDestroy;
  static constexpr auto record_event = hipEventRecord;
  static constexpr auto time_between = hipEventElapsedTime;
  static constexpr auto get_capture = hipStreamIsCapturing;
  static constexpr hipError_t (*set_attribute)(const void*, hipFuncAttribute, int) = hipFuncSetAttribute;

  struct Context {
    explicit Context(int index) : device(index) {}
    [[nodiscard]] DeviceScope enter() const { return DeviceScope(device); }
    [[nodiscard]] static hipError_t allocate_in_order(void** data, size_t bytes, Stream stream) {
      return hipMallocAsync(data, bytes, stream);
    }
    int device;
  };

  static void check(hipError_t result, std::string_view action);
  static int count_devices();
  static std::string architecture_of(const Properties& properties);
  static Place place_of(const void* data, int device);
  // A launch always starts after the one before it.
  static hipError_t launch(const Entry& entry, const Launch& launch, void** arguments, Stream stream,
                           GpuDevice::Start start);
  [[noreturn]] static void encode(const tile::TensorMapLayout& layout, tile::TensorMap& map);
};

}  // namespace ck::hip
