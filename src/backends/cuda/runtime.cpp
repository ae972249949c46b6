#include "backends/cuda/runtime.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "backends/kept_memory.hpp"
#include "base/message.hpp"

namespace ck::cuda {
namespace {

CUtensorMapDataType tensor_map_type(DataType dtype) {
  if (dtype == DataType::fp32) return CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
  return dtype == DataType::fp16 ? CU_TENSOR_MAP_DATA_TYPE_FLOAT16 : CU_TENSOR_MAP_DATA_TYPE_BFLOAT16;
}

// With a multiprocessor for each block. The driver takes a cooperative launch that is too large for a
// stream's green context, and it never ends.
bool has_room_for(uint32_t blocks, cudaStream_t stream) {
  CUgreenCtx context = nullptr;
  check(driver().green_context_of(stream, &context), "asking for the stream's context");
  if (context == nullptr) return true;
  CUdevResource resource{};
  check(driver().resource_of(context, &resource, CU_DEV_RESOURCE_TYPE_SM), "counting multiprocessors");
  return blocks <= resource.sm.smCount;
}

// What no later call of this process will find otherwise.
bool is_absence(cudaError_t result) {
  constexpr std::array absences{cudaErrorNoDevice, cudaErrorInsufficientDriver, cudaErrorStubLibrary,
                                cudaErrorSystemDriverMismatch, cudaErrorCompatNotSupportedOnDevice};
  return std::ranges::count(absences, result) > 0;
}

}  // namespace

ContextScope Runtime::Context::enter() {
  std::call_once(made_, [&] {
    cuda::check(driver().device_handle(&handle_, device_), "finding the device");
    cuda::check(driver().retain_primary_context(&primary_, handle_), "creating the device's context");
  });
  return {handle_, primary_};
}

// The device's own pool gives its memory back at every synchronization, and its settings are the program's.
cudaError_t Runtime::Context::allocate_in_order(void** data, size_t bytes, Stream stream) {
  std::call_once(pool_made_, [&] {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, device_};
    if (pool_ == nullptr) cuda::check(cudaMemPoolCreate(&pool_, &properties), "creating a memory pool");
    uint64_t kept = most_kept_bytes;
    cuda::check(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &kept),
                "setting what the memory pool keeps");
  });
  return cudaMallocFromPoolAsync(data, bytes, pool_, stream);
}

int Runtime::count_devices() {
  int driver_version = 0;
  check(cudaDriverGetVersion(&driver_version), "reading the driver's version");
  if (driver_version == 0) fail(CK_ERROR_NO_DEVICE, "no NVIDIA driver is installed");
  int count = 0;
  const cudaError_t result = cudaGetDeviceCount(&count);
  if (is_absence(result))
    fail(CK_ERROR_NO_DEVICE, "CUDA can use no GPU: {} ({})", cudaGetErrorString(result),
         cudaGetErrorName(result));
  check(result, "counting devices");
  return count;
}

std::string Runtime::architecture_of(const Properties& properties) {
  return fmt::format("sm_{}{}", properties.major, properties.minor);
}

// A peer's memory has an address on the current device once access to it is enabled.
Place Runtime::place_of(const void* data, int device) {
  cudaPointerAttributes found{};
  check(cudaPointerGetAttributes(&found, data), "asking about a pointer");
  if (found.type == cudaMemoryTypeUnregistered) return Place::unregistered;
  const bool is_elsewhere = found.type == cudaMemoryTypeDevice && found.device != device;
  return is_elsewhere && found.devicePointer == nullptr ? Place::other_device : Place::reachable;
}

cudaError_t Runtime::launch(const Entry& entry, const Launch& launch, void** arguments, Stream stream,
                            GpuDevice::Start start) {
  std::array<cudaLaunchAttribute, 2> attributes{};
  unsigned count = 0;
  if (start == GpuDevice::Start::early) {
    attributes[count].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[count++].val.programmaticStreamSerializationAllowed = 1;
  } else if (start == GpuDevice::Start::all_at_once) {
    if (!has_room_for(launch.grid[0], stream)) return cudaErrorCooperativeLaunchTooLarge;
    attributes[count].id = cudaLaunchAttributeCooperative;
    attributes[count++].val.cooperative = 1;
  }
  if (launch.cluster_size > 1) {
    // Even the smallest context has room for a pair.
    if (launch.cluster_size > 2 && !has_room_for(launch.cluster_size, stream))
      return cudaErrorInvalidClusterSize;
    attributes[count].id = cudaLaunchAttributeClusterDimension;
    attributes[count++].val.clusterDim = {launch.cluster_size, 1, 1};
  }
  const cudaLaunchConfig_t config{
      .gridDim = {launch.grid[0], launch.grid[1], launch.grid[2]},
      .blockDim = {launch.block_size},
      .dynamicSmemBytes = launch.shared_bytes > 0 ? launch.shared_bytes : entry.shared_bytes,
      .stream = stream,
      .attrs = attributes.data(),
      .numAttrs = count};
  return cudaLaunchKernelExC(&config, entry.function, arguments);
}

void Runtime::encode(const tile::TensorMapLayout& layout, tile::TensorMap& map) {
  static_assert(sizeof(tile::TensorMap) == sizeof(CUtensorMap));
  const auto with_fifth_axis = []<class Value, size_t Size>(const std::array<Value, Size>& axes, auto last) {
    std::array<Value, Size + 1> all{};
    *std::ranges::copy(axes, all.begin()).out = last;
    return all;
  };
  constexpr std::array<uint32_t, 5> every_element{1, 1, 1, 1, 1};
  CUtensorMap encoded;
  cuda::check(
      driver().encode_tensor_map(&encoded, tensor_map_type(layout.dtype), layout.rewind_bytes > 0 ? 5 : 4,
                                 layout.data, with_fifth_axis(layout.shape, tile::window_rows + 1).data(),
                                 with_fifth_axis(layout.stride_bytes, layout.rewind_bytes).data(),
                                 with_fifth_axis(layout.box, 1).data(), every_element.data(),
                                 CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                                 CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
      "describing a tensor to the copy engine");
  std::memcpy(&map, &encoded, sizeof map);
}

}  // namespace ck::cuda
