// The calls that the HIP back end makes, as the emulator's header declares them.
#include <algorithm>
#include <cstring>

#include "backends/hip/runtime.hpp"
#include "backends/module_exports.hpp"
#include "mock_gpu/gpus.hpp"
#include "mock_gpu/module.hpp"

using namespace ck::mock;

std::vector<ck::GpuDevice*> ck::open_module_devices() { return mock::Device<hip::Runtime>::open_all(); }

namespace {

hipError_t counted(bool is_valid = true) {
  if (fails()) return hipErrorOutOfMemory;
  return is_valid ? hipSuccess : hipErrorInvalidValue;
}

}  // namespace

const char* hipGetErrorName(hipError_t error) { return error == hipErrorInvalidValue ? "invalid" : "other"; }
const char* hipGetErrorString(hipError_t /*error*/) { return "as the mock runtime says"; }
hipError_t hipGetLastError() { return hipSuccess; }

hipError_t hipGetDeviceCount(int* count) {
  if (fails()) return hipErrorOutOfMemory;
  if (state().machine == Machine::without_gpus) return hipErrorNoDevice;
  if (state().machine == Machine::with_an_old_driver) return hipErrorInsufficientDriver;
  *count = models.size();
  return hipSuccess;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int device) {
  const Model& model = models.at(device);
  *properties = {model_name, model.amd_architecture, memory_bytes, model.compute_units,
                 model.reaches_host ? 1 : 0};
  return counted();
}

hipError_t hipGetDevice(int* device) {
  *device = std::max(current_device(), 0);
  return refuses_entry() ? hipErrorOutOfMemory : hipSuccess;
}

// Going back to the thread's first device never fails.
hipError_t hipSetDevice(int device) {
  if (device > 0 && refuses_entry()) return hipErrorOutOfMemory;
  current_device() = device > 0 ? device : -1;
  return hipSuccess;
}

hipError_t hipDeviceCanAccessPeer(int* can, int /*device*/, int /*peer*/) {
  *can = 0;
  return counted();
}

hipError_t hipPointerGetAttributes(hipPointerAttribute_t* attributes, const void* data) {
  *attributes = {hipMemoryTypeDevice, owner_of(data), 0};
  return counted(attributes->device >= 0);
}

hipError_t hipMalloc(void** data, size_t bytes) {
  *data = fails() ? nullptr : allocate(bytes);
  return *data != nullptr ? hipSuccess : hipErrorOutOfMemory;
}

hipError_t hipFree(void* data) {
  release(data);
  return counted();
}

hipError_t hipMallocAsync(void** data, size_t bytes, hipStream_t /*stream*/) {
  return hipMalloc(data, bytes);
}
hipError_t hipFreeAsync(void* data, hipStream_t /*stream*/) { return hipFree(data); }

hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, hipMemcpyKind /*kind*/,
                          hipStream_t /*stream*/) {
  std::memcpy(to, from, bytes);
  return counted();
}

// The null stream is the current device's.
hipError_t hipMemsetAsync(void* data, int /*value*/, size_t /*bytes*/, hipStream_t stream) {
  return counted(stream != nullptr || owner_of(data) == std::max(current_device(), 0));
}

hipError_t hipEventCreate(hipEvent_t* event) {
  if (fails()) return hipErrorOutOfMemory;
  *event = reinterpret_cast<hipEvent_t>(&state());
  ++state().events;
  return hipSuccess;
}

hipError_t hipEventDestroy(hipEvent_t /*event*/) {
  --state().events;
  return counted();
}

hipError_t hipEventRecord(hipEvent_t /*event*/, hipStream_t /*stream*/) { return counted(); }

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t /*start*/, hipEvent_t /*end*/) {
  *milliseconds = 1000;
  return counted();
}

hipError_t hipStreamSynchronize(hipStream_t stream) { return counted(!is_capturing(stream)); }

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) {
  *status = is_capturing(stream) ? hipStreamCaptureStatusActive : hipStreamCaptureStatusNone;
  return counted();
}

hipError_t hipFuncSetAttribute(const void* /*function*/, hipFuncAttribute /*attribute*/, int /*value*/) {
  return counted();
}

// HIP counts the threads along an axis in 32 bits.
hipError_t hipLaunchKernel(const void* /*function*/, dim3 grid, dim3 block, void** /*arguments*/,
                           size_t /*shared_bytes*/, hipStream_t /*stream*/) {
  return counted(std::min({grid.x, grid.y, grid.z, block.x}) > 0 &&
                 uint64_t{grid.x} * block.x <= UINT32_MAX && std::max(grid.y, grid.z) <= 65535 &&
                 block.x <= 1024);
}
