#include "backends/cuda/driver.hpp"

#include "base/message.hpp"

namespace ck::cuda {
namespace {

// The oldest driver interface that has all of them.
constexpr unsigned driver_interface = 12040;

template <class Function>
void resolve(Function*& function, const char* name) {
  void* address = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &address, driver_interface, cudaEnableDefault), name);
  if (address == nullptr) fail(CK_ERROR_NO_DEVICE, "the NVIDIA driver has no {}; update it", name);
  function = reinterpret_cast<Function*>(address);
}

}  // namespace

void check(cudaError_t result, std::string_view action) {
  if (result == cudaSuccess) return;
  if (result == cudaErrorCooperativeLaunchTooLarge || result == cudaErrorInvalidClusterSize)
    fail(CK_ERROR_UNSUPPORTED, "{} needs more multiprocessors at once than the stream may use", action);
  fail(result == cudaErrorMemoryAllocation ? CK_ERROR_OUT_OF_MEMORY : CK_ERROR_RUNTIME,
       "CUDA failed at {}: {} ({})", action, cudaGetErrorString(result), cudaGetErrorName(result));
}

void check(CUresult result, std::string_view action) {
  if (result == CUDA_SUCCESS) return;
  const char* text = nullptr;
  driver().error_string(result, &text);
  fail(result == CUDA_ERROR_OUT_OF_MEMORY ? CK_ERROR_OUT_OF_MEMORY : CK_ERROR_RUNTIME,
       "the CUDA driver failed at {}: {} (error {})", action, text != nullptr ? text : "unknown error",
       static_cast<int>(result));
}

const Driver& driver() {
  static const Driver functions = [] {
    Driver found{};
    resolve(found.error_string, "cuGetErrorString");
    resolve(found.device_handle, "cuDeviceGet");
    resolve(found.retain_primary_context, "cuDevicePrimaryCtxRetain");
    resolve(found.current_context, "cuCtxGetCurrent");
    resolve(found.current_device, "cuCtxGetDevice");
    resolve(found.push_context, "cuCtxPushCurrent");
    resolve(found.pop_context, "cuCtxPopCurrent");
    resolve(found.green_context_of, "cuStreamGetGreenCtx");
    resolve(found.resource_of, "cuGreenCtxGetDevResource");
    resolve(found.encode_tensor_map, "cuTensorMapEncodeTiled");
    return found;
  }();
  return functions;
}

ContextScope::ContextScope(CUdevice device, CUcontext primary) {
  CUcontext current = nullptr;
  check(driver().current_context(&current), "asking for the thread's context");
  if (current == primary) return;
  // A context that was destroyed while it was current has no device.
  CUdevice its_device = 0;
  if (current != nullptr && driver().current_device(&its_device) == CUDA_SUCCESS && its_device == device) {
    is_in_primary_context_ = false;
    return;
  }
  check(driver().push_context(primary), "entering the device's context");
  has_pushed_ = true;
}

ContextScope::~ContextScope() {
  CUcontext left = nullptr;
  if (has_pushed_) driver().pop_context(&left);
}

}  // namespace ck::cuda
