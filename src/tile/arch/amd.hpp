// The instructions of gfx90a, gfx942 and gfx950. The emulator has a twin of every name here.
//
// Blocks have one axis, and thread t is lane t % 64 of wave t / 64. All 64 lanes of a wave take part in
// each shuffle, vote, matrix instruction and access to shared memory, and all threads in each barrier.
#pragma once

#include <hip/hip_runtime.h>

#include <array>
#include <cstdint>

#include "tile/arch/bf16_bits.hpp"

#define CK_DEVICE __device__ __forceinline__

// Starts a kernel's definition. A compute unit should hold `blocks` blocks of `threads` threads at once.
#define CK_KERNEL(threads, blocks) __global__ __launch_bounds__(threads, blocks) void

namespace ck::tile {

// Only names for pack, unpack and mfma: in registers and memory, elements are plain bits.
using fp16 = _Float16;
using bf16 = __bf16;

inline constexpr int warp_size = 64;

// What the runtime launches for `Kernel`, a function of one struct.
template <auto Kernel>
const void* kernel_handle() {
  return reinterpret_cast<const void*>(Kernel);
}

// The kernel's one argument, read anew. In an outer loop this keeps the compiler from working out all that
// follows from it beforehand, and from holding that in registers throughout.
template <class Arguments>
CK_DEVICE const Arguments& reread(const Arguments& /*argument*/) {
  auto* segment = __builtin_amdgcn_kernarg_segment_ptr();
  asm volatile("" : "+s"(segment));
  // NOLINTNEXTLINE(modernize-avoid-c-style-cast): no other cast changes the address space
  return *(const Arguments*)segment;
}

CK_DEVICE int thread_index() { return static_cast<int>(__builtin_amdgcn_workitem_id_x()); }
CK_DEVICE int lane_index() { return thread_index() % warp_size; }

// The same value, which the compiler now knows to be the same in every lane and keeps in a scalar register.
CK_DEVICE int uniform(int value) { return __builtin_amdgcn_readfirstlane(value); }

CK_DEVICE int warp_index() { return uniform(thread_index() / warp_size); }
CK_DEVICE std::array<uint32_t, 3> block_index() {
  return {__builtin_amdgcn_workgroup_id_x(), __builtin_amdgcn_workgroup_id_y(),
          __builtin_amdgcn_workgroup_id_z()};
}

// Waits for the block's threads, and orders their accesses to shared memory.
CK_DEVICE void sync_block() { __syncthreads(); }

// Waits for this wave's loads from global memory. The compiler would see to that, but unless it is sure
// that none is left from before, it makes each new load wait for the last.
CK_DEVICE void await_copies() {
  constexpr int only_vmcnt = 0x0f70;
  __builtin_amdgcn_s_waitcnt(only_vmcnt);
}

// Ends a group of copies, and waits for all groups but the last `Pending`. Here a copy is over once it is
// finished, so there is nothing to count.
CK_DEVICE void commit_copies() {}
template <int Pending>
CK_DEVICE void await_older_copies() {
  await_copies();
}

// The value of lane `lane_index() ^ mask`.
CK_DEVICE float shuffle_xor(float value, int mask) {
  return __int_as_float(__builtin_amdgcn_ds_bpermute((lane_index() ^ mask) * 4, __float_as_int(value)));
}

CK_DEVICE bool any_lane(bool condition) { return __builtin_amdgcn_ballot_w64(condition) != 0; }

CK_DEVICE float fast_exp2(float power) { return __builtin_amdgcn_exp2f(power); }
CK_DEVICE float fast_reciprocal(float value) { return __builtin_amdgcn_rcpf(value); }

// Rounds two values to 16 bits each, to nearest even.
template <class Element>
CK_DEVICE uint32_t pack(float low, float high) {
  // Before version 19, clang's cast to bf16 truncates.
  if constexpr (std::is_same_v<Element, bf16> && __clang_major__ < 19)
    return bf16_bits(low) | (bf16_bits(high) << 16);
  return __builtin_bit_cast(uint32_t, std::array{static_cast<Element>(low), static_cast<Element>(high)});
}

// The result has the members x (low) and y.
template <class Element>
CK_DEVICE float2 unpack(uint32_t pair) {
  const auto [low, high] = __builtin_bit_cast(std::array<Element, 2>, pair);
  return {static_cast<float>(low), static_cast<float>(high)};
}

namespace detail {
// The compiler can't tell where a pointer leads that was itself read from memory.
template <class Value>
CK_DEVICE auto global_pointer(const void* pointer) {
  struct alignas(sizeof(Value)) Aligned {
    Value value;
  };
  return reinterpret_cast<__attribute__((address_space(1))) Aligned*>(reinterpret_cast<uintptr_t>(pointer));
}
}  // namespace detail

// A `Value` in global memory is plain data of at most 16 bytes, aligned to its size.
template <class Value>
CK_DEVICE Value load_global(const void* from) {
  Value value;
  __builtin_memcpy(&value, detail::global_pointer<Value>(from), sizeof(Value));
  return value;
}

template <class Value>
CK_DEVICE void store_global(void* to, const Value& value) {
  __builtin_memcpy(detail::global_pointer<Value>(to), &value, sizeof(Value));
}

// Keeps the compiler from working a series of pointers out ahead of a loop, with registers for each.
template <class Value>
CK_DEVICE void hide_origin(Value*& pointer) {
  asm("" : "+v"(pointer));
}

// One instruction, which works on ordinary (coarse-grained) device memory.
CK_DEVICE void atomic_add(float* sum, float term) {
  unsafeAtomicAdd(sum, term);
  // Keeps LLVM from merging the atomics of two branches, which on gfx90a turns them into loops.
  asm volatile("");
}

// The address of the block's dynamic shared memory (LDS). Addresses count bytes.
CK_DEVICE uint32_t shared_base() { return 0; }

namespace detail {
template <class Value>
CK_DEVICE void* shared_pointer(uint32_t address) {
  // NOLINTNEXTLINE(bugprone-dynamic-static-initializers): shared memory has no initializer
  extern __shared__ __attribute__((aligned(128))) unsigned char bytes[];
  return __builtin_assume_aligned(bytes + address, sizeof(Value));
}
}  // namespace detail

// A `Value` in shared memory is plain data of 2, 4, 8 or 16 bytes, aligned to its size. There are 32 banks
// of 4 bytes. One cycle serves 32 neighbouring lanes, or 16 for values of 8 bytes, or 8 for values of 16.
// Lanes of one cycle conflict where they name different words of one bank.
template <class Value>
CK_DEVICE Value load_shared(uint32_t address) {
  Value value;
  __builtin_memcpy(&value, detail::shared_pointer<Value>(address), sizeof(Value));
  return value;
}

template <class Value>
CK_DEVICE void store_shared(uint32_t address, const Value& value) {
  __builtin_memcpy(detail::shared_pointer<Value>(address), &value, sizeof(Value));
}

// v_mfma_f32_16x16x16: D += A B. Lane l holds A[l % 16][4 (l / 16) + e] and B[4 (l / 16) + e][l % 16] in
// half e % 2 of word e / 2, and D[4 (l / 16) + e][l % 16] in d[e].
template <class Element>
CK_DEVICE void mfma(std::array<float, 4>& d, std::array<uint32_t, 2> a, std::array<uint32_t, 2> b) {
  using Floats = float __attribute__((ext_vector_type(4)));
  Floats sums{d[0], d[1], d[2], d[3]};
  if constexpr (std::is_same_v<Element, bf16>) {
    using Bits = short __attribute__((ext_vector_type(4)));
    sums = __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(__builtin_bit_cast(Bits, a), __builtin_bit_cast(Bits, b),
                                                     sums, 0, 0, 0);
  } else {
    using Halves = _Float16 __attribute__((ext_vector_type(4)));
    sums = __builtin_amdgcn_mfma_f32_16x16x16f16(__builtin_bit_cast(Halves, a), __builtin_bit_cast(Halves, b),
                                                 sums, 0, 0, 0);
  }
  d = {sums[0], sums[1], sums[2], sums[3]};
}

// v_mfma_f32_16x16x4_f32, in full precision. Lane l holds A[l % 16][l / 16] and B[l / 16][l % 16].
CK_DEVICE void mfma_fp32(std::array<float, 4>& d, float a, float b) {
  using Floats = float __attribute__((ext_vector_type(4)));
  const Floats sums = __builtin_amdgcn_mfma_f32_16x16x4f32(a, b, Floats{d[0], d[1], d[2], d[3]}, 0, 0, 0);
  d = {sums[0], sums[1], sums[2], sums[3]};
}

}  // namespace ck::tile
