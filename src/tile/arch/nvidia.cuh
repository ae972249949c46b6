// What every NVIDIA architecture offers a warp.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <type_traits>

#define CK_DEVICE __device__ __forceinline__

namespace ck::tile {

using fp16 = __half;
using bf16 = __nv_bfloat16;

inline constexpr int warp_size = 32;
inline constexpr uint32_t all_lanes = 0xffffffff;

CK_DEVICE int lane_index() { return static_cast<int>(threadIdx.x % warp_size); }

// Read where it is called. What follows from it can't then be worked out before a loop, and kept in
// registers.
CK_DEVICE int fresh_lane_index() {
  uint32_t lane = 0;
  asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane));
  return static_cast<int>(lane % warp_size);
}

// The same value, which the compiler now knows to be the same in every lane and keeps in a scalar register.
CK_DEVICE int uniform(int value) { return __shfl_sync(all_lanes, value, 0); }

// The same value, which the compiler must now keep in a register. It would rather work an address out
// again from the thread's index, but reading that index queues behind all of shared memory's traffic.
CK_DEVICE uint32_t kept(uint32_t value) { return __shfl_xor_sync(all_lanes, value, 0); }

CK_DEVICE int warp_index() { return uniform(static_cast<int>(threadIdx.x / warp_size)); }
CK_DEVICE uint32_t from_lane(uint32_t value, int lane) { return __shfl_sync(all_lanes, value, lane); }
CK_DEVICE void sync_warp() { __syncwarp(); }
CK_DEVICE bool any_lane(bool condition) { return __any_sync(all_lanes, condition ? 1 : 0) != 0; }

// Combines the values of each `Lanes` neighbouring lanes, and gives all of them the result.
template <int Lanes, class Combine>
CK_DEVICE float reduce_lanes(float value, Combine combine) {
#pragma unroll
  for (int distance = 1; distance < Lanes; distance *= 2) {
    value = combine(value, __shfl_xor_sync(all_lanes, value, distance));
  }
  return value;
}

template <int Lanes>
CK_DEVICE float sum_lanes(float value) {
  return reduce_lanes<Lanes>(value, [](float a, float b) { return a + b; });
}

template <int Lanes>
CK_DEVICE float max_lanes(float value) {
  return reduce_lanes<Lanes>(value, [](float a, float b) { return fmaxf(a, b); });
}

CK_DEVICE float fast_exp2(float power) {
  float result = 0;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(power));
  return result;
}

// Within 2^-11 of the result.
CK_DEVICE float fast_tanh(float value) {
  float result = 0;
  asm("tanh.approx.f32 %0, %1;" : "=f"(result) : "f"(value));
  return result;
}

CK_DEVICE int bits_of(float value) { return __float_as_int(value); }
CK_DEVICE int max_of_three(int a, int b, int c) { return __vimax3_s32(a, b, c); }
CK_DEVICE uint32_t max_of_three(uint32_t a, uint32_t b, uint32_t c) { return __vimax3_u32(a, b, c); }

// One predicated instruction, where the compiler would select and then combine.
CK_DEVICE uint32_t with_bits_if(bool condition, uint32_t word, uint32_t bits) {
  asm("{.reg .pred p; setp.ne.u32 p, %1, 0; @p add.u32 %0, %0, %2;}"
      : "+r"(word)
      : "r"(condition ? 1 : 0), "r"(bits));
  return word;
}

// The lowest `count` bits, for any count from 0 up.
CK_DEVICE uint32_t low_bits(int count) { return __funnelshift_lc(all_lanes, 0, count); }

// Rounds two values to 16 bits each.
template <class Element>
CK_DEVICE uint32_t pack(float low, float high) {
  uint32_t pair = 0;
  if constexpr (std::is_same_v<Element, bf16>) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
}

template <class Element>
CK_DEVICE float2 unpack(uint32_t pair) {
  if constexpr (std::is_same_v<Element, bf16>) {
    return {__uint_as_float(pair << 16), __uint_as_float(pair & 0xffff0000)};
  } else {
    return {__half2float(__ushort_as_half(pair & 0xffff)), __half2float(__ushort_as_half(pair >> 16))};
  }
}

CK_DEVICE uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// A 16 x 16 block of 16-bit elements, four registers a lane. Lane l names row l % 16, half l / 16.
CK_DEVICE void load_fragment(uint32_t* pairs, uint32_t address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
               : "r"(address)
               : "memory");
}

// The block's dynamic shared memory.
template <class Storage>
CK_DEVICE Storage& shared_storage() {
  extern __shared__ __align__(1024) unsigned char bytes[];
  return *reinterpret_cast<Storage*>(bytes);
}

}  // namespace ck::tile
