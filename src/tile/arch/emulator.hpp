// The names of amd.hpp for a host compiler. The tests' emulator defines what is only declared here.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "tile/arch/bf16_bits.hpp"

#define CK_DEVICE inline
#define CK_KERNEL(threads, blocks) void

namespace ck::emulator {

enum class Access : uint8_t { load, store };

// Where a thread's access lands. Both end the launch if the hardware would not allow it.
void* shared_pointer(uint32_t address, uint32_t bytes, Access access);
void check_global(const void* address, uint32_t bytes);

void mfma(bool is_bf16, std::array<float, 4>& d, std::array<uint32_t, 2> a, std::array<uint32_t, 2> b);

template <class Arguments>
void call(void (*kernel)(Arguments), const void* arguments) {
  kernel(*static_cast<const Arguments*>(arguments));
}

// What the emulator takes a kernel's handle for.
using Kernel = void (*)(const void* arguments);

}  // namespace ck::emulator

namespace ck::tile {

using fp16 = _Float16;
struct bf16 {};

inline constexpr int warp_size = 64;

template <auto Kernel>
const void* kernel_handle() {
  return reinterpret_cast<const void*>(+[](const void* arguments) { emulator::call(Kernel, arguments); });
}

template <class Arguments>
const Arguments& reread(const Arguments& argument) {
  return argument;  // NOLINT(bugprone-return-const-ref-from-parameter): it outlives the kernel
}

// It never changes within a thread, so the compiler may work out each address once.
[[gnu::const]] int thread_index();
inline int lane_index() { return static_cast<int>(static_cast<unsigned>(thread_index()) % warp_size); }
inline int warp_index() { return static_cast<int>(static_cast<unsigned>(thread_index()) / warp_size); }
std::array<uint32_t, 3> block_index();
inline int uniform(int value) { return value; }

void sync_block();
inline void await_copies() {}
inline void commit_copies() {}
template <int Pending>
void await_older_copies() {}
float shuffle_xor(float value, int mask);
bool any_lane(bool condition);
void atomic_add(float* sum, float term);

// Like the instruction, it gives zero in place of a denormal.
inline float fast_exp2(float power) {
  return power < std::numeric_limits<float>::min_exponent - 1 ? 0 : std::exp2(power);
}

inline float fast_reciprocal(float value) { return 1 / value; }

template <class Element>
uint32_t pack(float low, float high) {
  const auto rounded = [](float value) -> uint32_t {
    if constexpr (std::is_same_v<Element, fp16>) return std::bit_cast<uint16_t>(static_cast<fp16>(value));
    return bf16_bits(value);
  };
  return rounded(low) | (rounded(high) << 16);
}

struct FloatPair {
  float x;
  float y;
};

template <class Element>
FloatPair unpack(uint32_t pair) {
  const auto value = [](uint16_t bits) -> float {
    if constexpr (std::is_same_v<Element, fp16>) return std::bit_cast<fp16>(bits);
    return std::bit_cast<float>(uint32_t{bits} << 16);
  };
  return {value(pair & 0xffff), value(pair >> 16)};
}

template <class Value>
Value load_global(const void* from) {
  emulator::check_global(from, sizeof(Value));
  Value value;
  std::memcpy(&value, from, sizeof(Value));
  return value;
}

template <class Value>
void store_global(void* to, const Value& value) {
  emulator::check_global(to, sizeof(Value));
  std::memcpy(to, &value, sizeof(Value));
}

template <class Value>
void hide_origin(Value*& /*pointer*/) {}

inline uint32_t shared_base() { return 0; }

template <class Value>
Value load_shared(uint32_t address) {
  Value value;
  std::memcpy(&value, emulator::shared_pointer(address, sizeof(Value), emulator::Access::load),
              sizeof(Value));
  return value;
}

template <class Value>
void store_shared(uint32_t address, const Value& value) {
  std::memcpy(emulator::shared_pointer(address, sizeof(Value), emulator::Access::store), &value,
              sizeof(Value));
}

template <class Element>
void mfma(std::array<float, 4>& d, std::array<uint32_t, 2> a, std::array<uint32_t, 2> b) {
  emulator::mfma(std::is_same_v<Element, bf16>, d, a, b);
}

void mfma_fp32(std::array<float, 4>& d, float a, float b);

}  // namespace ck::tile
