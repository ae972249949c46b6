// Checked calls into the CUDA runtime, and the few driver functions that it lacks.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <string_view>

namespace ck::cuda {

void check(cudaError_t result, std::string_view action);
void check(CUresult result, std::string_view action);

// Found through the runtime, so that the module loads on a machine without a driver.
struct Driver {
  decltype(&cuGetErrorString) error_string;
  decltype(&cuDeviceGet) device_handle;
  decltype(&cuDevicePrimaryCtxRetain) retain_primary_context;
  decltype(&cuCtxGetCurrent) current_context;
  decltype(&cuCtxGetDevice) current_device;
  decltype(&cuCtxPushCurrent) push_context;
  decltype(&cuCtxPopCurrent) pop_context;
  decltype(&cuStreamGetGreenCtx) green_context_of;
  decltype(&cuGreenCtxGetDevResource) resource_of;
  decltype(&cuTensorMapEncodeTiled) encode_tensor_map;
};

const Driver& driver();

// Makes a device's primary context current for a scope. If the caller has made another context of that device
// current, such as a green one, that stays: the null stream is then that context's.
//
// Restoring the caller's device with cudaSetDevice instead would create a context on device 0 for every
// thread that had none.
class ContextScope {
 public:
  ContextScope(CUdevice device, CUcontext primary);
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

  [[nodiscard]] bool is_in_primary_context() const { return is_in_primary_context_; }

 private:
  bool is_in_primary_context_ = true;
  bool has_pushed_ = false;
};

}  // namespace ck::cuda
