// Single threads' asynchronous copies, in a block of any size.
#pragma once

#include "tile/arch/sm90_cluster.cuh"
#include "tile/arch/sm90_copy.cuh"
#include "tile/fragment.hpp"

namespace ck::tile {

CK_DEVICE int block_threads() { return static_cast<int>(blockDim.x); }

// Like kept(), even for a value that the compiler knows to be the same in all lanes.
CK_DEVICE uint32_t kept_per_lane(uint32_t value) { return kept(value + threadIdx.x) - threadIdx.x; }

// Copies an aligned chunk of 16 bytes to shared memory. All terms of its address there must come from
// kept_per_lane(): ptxas 13.0 encodes a copy wrongly that has both a hint and a uniform offset.
CK_DEVICE void start_chunk(uint32_t to, const void* from, CachePolicy policy) {
  asm volatile("cp.async.cg.shared.global.L2::cache_hint.L2::128B [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
               "l"(policy.bits)
               : "memory");
}

// The same, or zeros.
CK_DEVICE void start_chunk_or_zeros(uint32_t to, const void* from, bool is_zero, CachePolicy policy) {
  asm volatile(
      "{.reg .pred p; setp.ne.u32 p, %2, 0;\n"
      "cp.async.cg.shared.global.L2::cache_hint.L2::128B [%0], [%1], 16, p, %3;}" ::"r"(to),
      "l"(from), "r"(is_zero ? 1 : 0), "l"(policy.bits)
      : "memory");
}

// The same for its first `bytes`, with zeros for the rest.
CK_DEVICE void start_partial_chunk(uint32_t to, const void* from, int bytes, CachePolicy policy) {
  asm volatile("cp.async.cg.shared.global.L2::cache_hint.L2::128B [%0], [%1], 16, %2, %3;" ::"r"(to),
               "l"(from), "r"(bytes), "l"(policy.bits)
               : "memory");
}

// Without a hint, the address may be any.
CK_DEVICE void start_partial_chunk(uint32_t to, const void* from, int bytes) {
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes)
               : "memory");
}

// To an address in the cluster's block of this rank, whose `arrival` counts the bytes.
CK_DEVICE void send_chunk(int rank, uint32_t to, const Chunk& chunk, PhaseBarrier& arrival) {
  asm volatile(
      "st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1, %2, %3, %4}, [%5];" ::"r"(
          address_in_block(to, rank)),
      "r"(chunk.words[0]), "r"(chunk.words[1]), "r"(chunk.words[2]), "r"(chunk.words[3]),
      "r"(address_in_block(arrival.address(), rank))
      : "memory");
}

// The 32 bits from bit `first` on, which is under 32.
CK_DEVICE uint32_t word_from_bit(uint32_t low, uint32_t high, int first) {
  return __funnelshift_r(low, high, first);
}

// Two elements in a word, with zeros for those after the first `count`.
CK_DEVICE uint32_t pair_of_first(int count, uint16_t low, uint16_t high) {
  constexpr uint32_t both = 0x5410;
  constexpr uint32_t only_low = 0x3210;
  constexpr uint32_t neither = 0x3232;
  const uint32_t some = count == 1 ? only_low : neither;
  uint32_t pair = 0;
  asm("prmt.b32 %0, %1, %2, %3;"
      : "=r"(pair)
      : "r"(uint32_t{low}), "r"(uint32_t{high}), "r"(count > 1 ? both : some));
  return pair;
}

// A block's barrier, which tells whether the condition holds in any thread.
CK_DEVICE bool any_in_block(bool condition) { return __syncthreads_or(condition ? 1 : 0) != 0; }

// Of 16-bit floats, the first two words of `extremes` keep the largest of each sign.
CK_DEVICE void keep_extremes(Chunk& extremes, const Chunk& chunk) {
  for (const int word : {0, 2}) {
    extremes.words[0] = __vimax3_u16x2(extremes.words[0], chunk.words[word], chunk.words[word + 1]);
    extremes.words[1] = __vimax3_s16x2(extremes.words[1], chunk.words[word], chunk.words[word + 1]);
  }
}

CK_DEVICE int ceil_log2(int value) { return 32 - __clz(value - 1); }

}  // namespace ck::tile
