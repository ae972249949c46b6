#include "api/scratch.hpp"

#include <algorithm>
#include <cstring>
#include <random>

#include "base/integer.hpp"
#include "base/message.hpp"

namespace ck {
namespace {

// The bits of a value of either sign and a magnitude from 1/4 to 1. Zeros would let a GPU run at a higher
// clock than real data does, and these keep products and exponentials clear of infinities and denormals.
uint32_t random_float(unsigned exponent_bits, unsigned mantissa_bits, uint32_t random) {
  const uint32_t bias = (1U << (exponent_bits - 1)) - 1;
  const uint32_t quarter = (bias - 2) << mantissa_bits;
  const uint32_t magnitude = quarter + (random % (2U << mantissa_bits));
  const uint32_t sign = random >> 31;
  return (sign << (exponent_bits + mantissa_bits)) | magnitude;
}

// A mask hides nothing, so that all of the plan's operations count. Any number will do for a seed.
uint64_t random_value(DataType dtype, uint32_t random) {
  switch (dtype) {
    case DataType::fp32: return random_float(8, 23, random);
    case DataType::fp16: return random_float(5, 10, random);
    case DataType::bf16: return random_float(8, 7, random);
    default: return 1;
  }
}

// The stretch of memory that a tensor's elements lie in.
struct Reach {
  explicit Reach(const TensorSlot& slot) {
    const TensorDesc& desc = slot.desc;
    if (slot.use != CK_USE_REQUIRED || desc.element_count() == 0) return;
    bytes = size_of(desc.dtype);
    for (int axis = 0; axis < desc.rank; ++axis) {
      const int64_t span = (desc.shape[axis] - 1) * desc.strides[axis] * size_of(desc.dtype);
      bytes += std::abs(span);
      if (span < 0) before -= span;
    }
  }

  int64_t before = 0;  // the bytes that negative strides reach below the tensor's pointer
  int64_t bytes = 0;
};

class Filler {
 public:
  Filler(Device& device, void* stream) : device_(device), stream_(stream) {}

  // One stretch comes from the host, and doubles on the device.
  void fill_randomly(std::byte* start, int64_t bytes, DataType dtype) {
    constexpr int64_t prime_length = 65521;
    const int64_t element = size_of(dtype);
    std::vector<std::byte> stretch(std::min(bytes, prime_length * element));
    for (size_t at = 0; at < stretch.size(); at += element) {
      const uint64_t value = random_value(dtype, static_cast<uint32_t>(generator_()));
      std::memcpy(&stretch[at], &value, element);
    }
    device_.copy(start, stretch.data(), stretch.size(), stream_);
    for (int64_t done = std::ssize(stretch); done < bytes; done *= 2)
      device_.copy(start + done, start, std::min(done, bytes - done), stream_);
  }

  void fill_indices(std::byte* start, Reach reach, int64_t stride, const std::vector<int32_t>& indices) {
    std::vector<int32_t> spread(reach.bytes / sizeof(int32_t));
    const auto first = static_cast<int64_t>(reach.before / sizeof(int32_t));
    for (int64_t index = 0; index < std::ssize(indices); ++index)
      spread.at(first + (index * stride)) = indices[index];
    device_.copy(start, spread.data(), reach.bytes, stream_);
  }

 private:
  Device& device_;
  void* stream_;
  std::mt19937 generator_;
};

}  // namespace

void FreeOnDevice::operator()(void* data) const noexcept try {
  device->free(data);
} catch (const std::exception&) {
  return;  // It can fail only in a broken context, which the next call reports.
}

DeviceMemory allocate_on(Device& device, double bytes) {
  if (bytes > static_cast<double>(device.memory_bytes())) {
    fail(CK_ERROR_OUT_OF_MEMORY, "the scratch memory needs {:.0f} bytes, but {} has {}", bytes, device.name(),
         device.memory_bytes());
  }
  return {bytes == 0 ? nullptr : device.allocate(static_cast<size_t>(bytes)), {&device}};
}

Scratch make_scratch(const Problem& problem, size_t workspace_bytes, Device& device, void* stream) {
  // As an allocator would place them. A double can't overflow, and is exact for all that fits.
  const int64_t alignment = std::max<int64_t>(problem.alignment, 256);
  auto total = static_cast<double>(workspace_bytes);
  for (const TensorSlot& slot : problem.tensors) total += static_cast<double>(Reach(slot).bytes + alignment);

  Scratch scratch{allocate_on(device, total), std::vector<void*>(problem.tensors.size())};
  if (workspace_bytes > 0) scratch.workspace = scratch.memory.get();
  auto next = reinterpret_cast<uintptr_t>(scratch.memory.get()) + workspace_bytes;
  Filler filler(device, stream);
  for (int number = 0; number < std::ssize(problem.tensors); ++number) {
    const TensorSlot& slot = problem.tensors[number];
    const Reach reach(slot);
    if (reach.bytes == 0) continue;
    auto* start = reinterpret_cast<std::byte*>(round_up(next + reach.before, alignment) - reach.before);
    next = reinterpret_cast<uintptr_t>(start + reach.bytes);
    scratch.tensors[number] = start + reach.before;
    if (slot.direction == CK_DIRECTION_OUT) continue;
    if (slot.desc.dtype == DataType::int32) {
      filler.fill_indices(start, reach, slot.desc.strides[0], problem.sample_indices(number));
    } else {
      filler.fill_randomly(start, reach.bytes, slot.desc.dtype);
    }
  }
  return scratch;
}

}  // namespace ck
