// The calls that the CUDA back end makes, as CUDA's headers declare and describe them.
#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include "backends/cuda/runtime.hpp"
#include "backends/module_exports.hpp"
#include "mock_gpu/gpus.hpp"
#include "mock_gpu/module.hpp"

using namespace ck::mock;

std::vector<ck::GpuDevice*> ck::open_module_devices() { return mock::Device<cuda::Runtime>::open_all(); }

namespace {

cudaError_t counted(cudaError_t result = cudaSuccess) { return fails() ? cudaErrorMemoryAllocation : result; }

// For all that works on the current context.
cudaError_t in_context(bool is_valid = true) {
  if (current_device() < 0) return cudaErrorDeviceUninitialized;
  return counted(is_valid ? cudaSuccess : cudaErrorInvalidValue);
}

CUresult driver_result(cudaError_t result) { return static_cast<CUresult>(result); }  // they share numbers

struct LeftContext {
  int device;
  GreenContext* green;
};
thread_local std::array<LeftContext, 8> left_contexts;
thread_local size_t depth = 0;

// Nothing promises that a device's handle is its number.
constexpr CUdevice first_handle = 100;

CUcontext primary_context(int device) {
  return reinterpret_cast<CUcontext>(const_cast<Model*>(&models.at(device)));
}

// The null stream is the current context's.
GreenContext* context_of(cudaStream_t stream) {
  return stream == nullptr ? current_green_context() : reinterpret_cast<const Stream*>(stream)->context;
}

CUresult error_string(CUresult /*error*/, const char** text) {
  *text = "as the mock driver says";
  return CUDA_SUCCESS;
}

CUresult device_handle(CUdevice* handle, int device) {
  *handle = first_handle + device;
  return driver_result(counted());
}

CUresult retain_context(CUcontext* context, CUdevice handle) {
  *context = primary_context(handle - first_handle);
  return driver_result(counted());
}

CUresult get_context(CUcontext* context) {
  if (refuses_entry()) return CUDA_ERROR_OUT_OF_MEMORY;
  *context = reinterpret_cast<CUcontext>(current_green_context());
  if (*context == nullptr && current_device() >= 0) *context = primary_context(current_device());
  return CUDA_SUCCESS;
}

CUresult get_device(CUdevice* handle) {
  *handle = first_handle + current_device();
  return driver_result(in_context());
}

CUresult push_context(CUcontext context) {
  if (refuses_entry()) return CUDA_ERROR_OUT_OF_MEMORY;
  const auto device = static_cast<int>(reinterpret_cast<const Model*>(context) - models.data());
  left_contexts.at(depth++) = {std::exchange(current_device(), device),
                               std::exchange(current_green_context(), nullptr)};
  return CUDA_SUCCESS;
}

CUresult pop_context(CUcontext* /*left*/) {
  const LeftContext& previous = left_contexts.at(--depth);
  current_device() = previous.device;
  current_green_context() = previous.green;
  return CUDA_SUCCESS;
}

CUresult green_context_of(CUstream stream, CUgreenCtx* context) {
  *context = reinterpret_cast<CUgreenCtx>(context_of(stream));
  return CUDA_SUCCESS;
}

CUresult resource_of(CUgreenCtx context, CUdevResource* resource, CUdevResourceType /*type*/) {
  resource->sm.smCount = reinterpret_cast<const GreenContext*>(context)->multiprocessors;
  return CUDA_SUCCESS;
}

CUresult encode_map(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* data,
                    const cuuint64_t* shape, const cuuint64_t* strides, const cuuint32_t* box,
                    const cuuint32_t* /*steps*/, CUtensorMapInterleave /*interleave*/,
                    CUtensorMapSwizzle /*swizzle*/, CUtensorMapL2promotion /*promotion*/,
                    CUtensorMapFloatOOBfill /*fill*/) {
  const auto is_multiple = [](const void* pointer, size_t bytes) {
    return reinterpret_cast<uintptr_t>(pointer) % bytes == 0;
  };
  const size_t row_bytes = box[0] * (type == CU_TENSOR_MAP_DATA_TYPE_FLOAT32 ? 4 : 2);
  bool is_valid = is_multiple(map, 64) && data != nullptr && is_multiple(data, 16) && rank >= 1 &&
                  rank <= 5 && row_bytes % 16 == 0 && row_bytes <= 128;
  for (size_t axis = 0; axis < rank; ++axis) {
    is_valid &= shape[axis] >= 1 && shape[axis] <= uint64_t{1} << 32 && box[axis] >= 1 && box[axis] <= 256;
    if (axis > 0) is_valid &= strides[axis - 1] % 16 == 0 && strides[axis - 1] < uint64_t{1} << 40;
  }
  *map = {};
  return driver_result(in_context(is_valid));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** address, unsigned /*version*/,
                                             unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* /*result*/) {
  const auto offer = [&](std::string_view known, auto* function) {
    if (name == known) *address = reinterpret_cast<void*>(function);
  };
  offer("cuGetErrorString", error_string);
  offer("cuDeviceGet", device_handle);
  offer("cuDevicePrimaryCtxRetain", retain_context);
  offer("cuCtxGetCurrent", get_context);
  offer("cuCtxGetDevice", get_device);
  offer("cuCtxPushCurrent", push_context);
  offer("cuCtxPopCurrent", pop_context);
  offer("cuStreamGetGreenCtx", green_context_of);
  offer("cuGreenCtxGetDevResource", resource_of);
  offer("cuTensorMapEncodeTiled", encode_map);
  return counted();
}

const char* cudaGetErrorString(cudaError_t /*error*/) { return "as the mock runtime says"; }
const char* cudaGetErrorName(cudaError_t error) {
  return error == cudaErrorInvalidValue ? "invalid" : "other";
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = CUDART_VERSION;
  return counted();
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (state().machine == Machine::without_gpus) return counted(cudaErrorNoDevice);
  if (state().machine == Machine::with_an_old_driver) return counted(cudaErrorInsufficientDriver);
  *count = models.size();
  return counted();
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  const Model& model = models.at(device);
  *properties = {};
  std::ranges::copy(std::string_view(model_name), properties->name);
  properties->totalGlobalMem = memory_bytes;
  properties->major = model.sm_version / 10;
  properties->minor = model.sm_version % 10;
  properties->multiProcessorCount = model.compute_units;
  properties->pageableMemoryAccess = model.reaches_host ? 1 : 0;
  return counted();
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* found, const void* data) {
  *found = {};
  found->device = owner_of(data);
  if (found->device >= 0) found->type = cudaMemoryTypeDevice;
  if (found->device == current_device()) found->devicePointer = const_cast<void*>(data);
  return in_context();
}

cudaError_t cudaMalloc(void** data, size_t bytes) {
  if (const cudaError_t error = in_context(); error != cudaSuccess) return error;
  *data = allocate(bytes);
  return *data != nullptr ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaFree(void* data) {
  release(data);
  return in_context();
}

// A pool's handle is its device's model.
cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  if (const cudaError_t error = in_context(); error != cudaSuccess) return error;
  if (properties->allocType != cudaMemAllocationTypePinned ||
      properties->location.type != cudaMemLocationTypeDevice)
    return cudaErrorInvalidValue;
  *pool = reinterpret_cast<cudaMemPool_t>(const_cast<Model*>(&models.at(properties->location.id)));
  return cudaSuccess;
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr /*attribute*/, void* /*value*/) {
  return pool != nullptr ? in_context() : cudaErrorInvalidValue;
}

cudaError_t cudaMallocFromPoolAsync(void** data, size_t bytes, cudaMemPool_t pool, cudaStream_t /*stream*/) {
  const bool is_of_this_device = reinterpret_cast<const Model*>(pool) == &models.at(current_device());
  return is_of_this_device ? cudaMalloc(data, bytes) : cudaErrorInvalidValue;
}
cudaError_t cudaFreeAsync(void* data, cudaStream_t /*stream*/) { return cudaFree(data); }

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t /*stream*/) {
  std::memcpy(to, from, bytes);
  return in_context();
}

cudaError_t cudaMemsetAsync(void* /*data*/, int /*value*/, size_t /*bytes*/, cudaStream_t /*stream*/) {
  return in_context();
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return in_context(!is_capturing(stream)); }

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  *status = is_capturing(stream) ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return in_context();
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  if (const cudaError_t error = in_context(); error != cudaSuccess) return error;
  *event = reinterpret_cast<cudaEvent_t>(&state());
  ++state().events;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t /*event*/) {
  --state().events;
  return in_context();
}

cudaError_t cudaEventRecord(cudaEvent_t /*event*/, cudaStream_t /*stream*/) { return in_context(); }

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t /*start*/, cudaEvent_t /*end*/) {
  *milliseconds = 1000;
  return in_context();
}

cudaError_t cudaFuncSetAttribute(const void* /*function*/, cudaFuncAttribute /*attribute*/, int /*value*/) {
  if (GreenContext* green = current_green_context()) green->has_reserved_shared_memory = true;
  return in_context();
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* /*function*/,
                                void** /*arguments*/) {
  const dim3 grid = config->gridDim;
  const Model& model = models.at(current_device());
  bool is_valid = std::min({grid.x, grid.y, grid.z, config->blockDim.x}) > 0 && grid.x <= INT32_MAX &&
                  std::max(grid.y, grid.z) <= 65535 && config->blockDim.x <= 1024 &&
                  config->dynamicSmemBytes <= size_t{model.sm_version >= 90 ? 227U : 163U} * 1024;
  if (const GreenContext* current = current_green_context()) is_valid &= current->has_reserved_shared_memory;
  GreenContext* green = context_of(config->stream);
  if (green != nullptr) ++green->launches;
  for (const cudaLaunchAttribute& attribute : std::span(config->attrs, config->numAttrs)) {
    if (attribute.id == cudaLaunchAttributeCooperative) {
      is_valid &= uint64_t{grid.x} * grid.y * grid.z * config->blockDim.x <= 2048U * model.compute_units;
      if (green != nullptr) ++green->cooperative_launches;
    } else {
      is_valid &= model.sm_version >= 90;
    }
    if (attribute.id == cudaLaunchAttributeClusterDimension) {
      is_valid &= attribute.val.clusterDim.x <= 8 && grid.x % attribute.val.clusterDim.x == 0;
      if (green != nullptr) ++green->cluster_launches;
    }
  }
  return in_context(is_valid);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
