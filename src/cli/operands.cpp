#include "cli/operands.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>
#include <random>
#include <stdexcept>

#include "cli/report.hpp"

namespace ckplan::cli {
namespace {

struct FloatFormat {
  unsigned exponent_bits;
  unsigned mantissa_bits;
};

size_t element_bytes(const ck_tensor_info& tensor) {
  switch (tensor.dtype) {
    case CK_DTYPE_BOOL: return 1;
    case CK_DTYPE_FP16:
    case CK_DTYPE_BF16: return 2;
    case CK_DTYPE_FP32: return 4;
    case CK_DTYPE_INT64: return 8;
    default:
      throw std::invalid_argument(
          fmt::format("bench can't make up {}, whose values decide how much work there is", tensor.name));
  }
}

// The bits of a value of either sign and a magnitude from 1/4 to 1. Zeros would let a GPU run at a higher
// clock than real data does, and these keep products and exponentials clear of infinities and denormals.
uint32_t random_float(FloatFormat format, std::mt19937& generator) {
  const uint32_t bias = (1U << (format.exponent_bits - 1)) - 1;
  const uint32_t quarter = (bias - 2) << format.mantissa_bits;
  const uint32_t magnitude = quarter + (generator() % (2U << format.mantissa_bits));
  const uint32_t sign = generator() % 2;
  return (sign << (format.exponent_bits + format.mantissa_bits)) | magnitude;
}

// A mask hides nothing, so that all of the plan's operations count. Any number will do for a seed.
uint64_t random_value(const ck_tensor_info& tensor, std::mt19937& generator) {
  switch (tensor.dtype) {
    case CK_DTYPE_FP32: return random_float({8, 23}, generator);
    case CK_DTYPE_FP16: return random_float({5, 10}, generator);
    case CK_DTYPE_BF16: return random_float({8, 7}, generator);
    default: return 1;
  }
}

// Repeats one stretch of values, so that the host needs no copy of a large tensor.
void fill(const std::string& device, const Buffer& buffer, const ck_tensor_info& tensor,
          std::mt19937& generator) {
  constexpr size_t prime_length = 1'000'003;
  const size_t element = element_bytes(tensor);
  std::vector<std::byte> stretch(std::min(buffer.size(), prime_length * element));
  for (size_t at = 0; at + element <= stretch.size(); at += element) {
    const uint64_t value = random_value(tensor, generator);
    std::memcpy(&stretch[at], &value, element);
  }
  for (size_t at = 0; at < buffer.size(); at += stretch.size()) {
    check(ck_copy(device.c_str(), static_cast<std::byte*>(buffer.data()) + at, stretch.data(),
                  std::min(stretch.size(), buffer.size() - at), nullptr));
  }
}

struct Operand {
  int32_t slot;
  ck_tensor_info tensor;
  size_t bytes_before;  // that negative strides reach below the tensor's pointer
  size_t bytes;         // of its buffer, with room to align that pointer
};

Operand measure(int32_t slot, const ck_tensor_info& tensor, size_t alignment) {
  size_t before = 0;
  size_t after = 1;
  for (int32_t axis = 0; axis < tensor.rank; ++axis) {
    if (tensor.shape[axis] == 0) return {slot, tensor, 0, 0};
    const int64_t reach = (tensor.shape[axis] - 1) * tensor.strides[axis];
    (reach < 0 ? before : after) += std::abs(reach);
  }
  const size_t element = element_bytes(tensor);
  return {slot, tensor, before * element, ((before + after) * element) + alignment};
}

// The host would promise the memory, and end the process once it is touched.
void require_memory(const std::string& name, size_t bytes) {
  const Json answer = ask_library(ck_devices_json);
  for (const Json& device : answer.at("devices")) {
    const size_t present = device.at("memory_bytes");
    if (device.at("name") == name && bytes > present) {
      throw std::invalid_argument(
          fmt::format("the tensors and the workspace need {} bytes, but {} has {}", bytes, name, present));
    }
  }
}

}  // namespace

std::vector<Buffer> bind_random_operands(Plan& plan) {
  const ck_plan_info info = plan.info();
  const size_t alignment = Json::parse(plan.json()).at("alignment");
  std::vector<Operand> operands;
  size_t total_bytes = info.workspace_bytes;
  for (int32_t slot = 0; slot < info.required_tensors; ++slot) {
    const ck_tensor_info tensor = plan.tensor(slot);
    if (tensor.use == CK_USE_REQUIRED) {
      total_bytes += operands.emplace_back(measure(slot, tensor, alignment)).bytes;
    }
  }
  require_memory(info.device, total_bytes);

  std::vector<Buffer> buffers;
  plan.set_workspace(buffers.emplace_back(info.device, info.workspace_bytes).data(), info.workspace_bytes);
  std::mt19937 generator;
  for (const Operand& operand : operands) {
    if (operand.bytes == 0) continue;
    const Buffer& buffer = buffers.emplace_back(info.device, operand.bytes);
    if (operand.tensor.direction != CK_DIRECTION_OUT) {
      fill(info.device, buffer, operand.tensor, generator);
    }
    const std::byte* earliest = static_cast<std::byte*>(buffer.data()) + operand.bytes_before;
    plan.set_tensor(operand.slot, earliest + (-reinterpret_cast<uintptr_t>(earliest) % alignment));
  }
  return buffers;
}

}  // namespace ckplan::cli
