// The CUDA runtime, under the names that RuntimeDevice uses.
#pragma once

#include <mutex>
#include <string>

#include "backends/cuda/driver.hpp"
#include "backends/entry.hpp"
#include "backends/gpu_device.hpp"

namespace ck::cuda {

struct Runtime {
  using Stream = cudaStream_t;
  using Event = cudaEvent_t;
  using Scope = ContextScope;
  using Properties = cudaDeviceProp;

  static constexpr Backend backend = Backend::cuda;
  static constexpr auto any_direction = cudaMemcpyDefault;
  static constexpr auto not_capturing = cudaStreamCaptureStatusNone;
  static constexpr auto max_shared_bytes = cudaFuncAttributeMaxDynamicSharedMemorySize;

  static constexpr auto get_properties = cudaGetDeviceProperties;
  static constexpr auto allocate = cudaMalloc;
  static constexpr auto free = cudaFree;
  static constexpr auto free_in_order = cudaFreeAsync;
  static constexpr auto copy = cudaMemcpyAsync;
  static constexpr auto synchronize = cudaStreamSynchronize;
  static constexpr auto fill = cudaMemsetAsync;
  static constexpr auto create_event = cudaEventCreate;
  static constexpr auto destroy_event = cudaEventDestroy;
  static constexpr auto record_event = cudaEventRecord;
  static constexpr auto time_between = cudaEventElapsedTime;
  static constexpr auto get_capture = cudaStreamIsCapturing;
  static constexpr auto set_attribute = cudaFuncSetAttribute;

  // A context takes hundreds of megabytes, so it is made on first entry: listing and planning make none.
  class Context {
   public:
    explicit Context(int device) : device_(device) {}
    [[nodiscard]] ContextScope enter();
    [[nodiscard]] cudaError_t allocate_in_order(void** data, size_t bytes, Stream stream);

   private:
    int device_;
    std::once_flag made_;
    CUdevice handle_ = 0;
    CUcontext primary_ = nullptr;
    std::once_flag pool_made_;
    cudaMemPool_t pool_ = nullptr;
  };

  static void check(cudaError_t result, std::string_view action) { cuda::check(result, action); }
  static int count_devices();
  static std::string architecture_of(const Properties& properties);
  static Place place_of(const void* data, int device);
  static cudaError_t launch(const Entry& entry, const Launch& launch, void** arguments, Stream stream,
                            GpuDevice::Start start);
  static void encode(const tile::TensorMapLayout& layout, tile::TensorMap& map);
};

}  // namespace ck::cuda
