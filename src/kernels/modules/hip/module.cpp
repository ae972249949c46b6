// What libckplan_hip.so holds.
#include "backends/hip/runtime.hpp"
#include "backends/module_exports.hpp"
#include "backends/runtime_device.hpp"
#include "kernels/modules/portable_group.hpp"

namespace ck {
namespace {

// As in "gfx90a, gfx942".
constexpr std::string_view compiled_for = CKPLAN_HIP_ARCHITECTURES;

bool was_compiled_for(std::string_view architecture) {
  return fmt::format(" {},", compiled_for).find(fmt::format(" {},", architecture)) != std::string::npos;
}

}  // namespace

std::vector<GpuDevice*> open_module_devices() {
  return RuntimeDevice<hip::Runtime>::open_all({compiled_for, {portable_group(was_compiled_for)}});
}

}  // namespace ck
