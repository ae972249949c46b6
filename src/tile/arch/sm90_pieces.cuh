// Single threads' moves of a few bytes, with what only Hopper offers: a cache policy, or another block as the
// target.
#pragma once

#include "tile/arch/sm90_chunks.cuh"
#include "tile/arch/sm90_cluster.cuh"
#include "tile/arch/sm90_copy.cuh"

namespace ck::tile {

// Copies an aligned piece of 4 or 16 bytes to shared memory, or else zeros. Streamed chunks are the first to
// leave the L2 cache.
template <int Piece, bool IsStreamed>
CK_DEVICE void start_piece(uint32_t to, const void* from, bool exists) {
#define CK_COPY(kind, rest, ...)                                                                   \
  asm volatile("{.reg .pred p; setp.eq.u32 p, %2, 0; cp.async." kind ".L2::128B [%0], [%1], " rest \
               ";}" ::"r"(to),                                                                     \
               "l"(from), "r"(exists ? 1 : 0)__VA_OPT__(, ) __VA_ARGS__                            \
               : "memory")
  if constexpr (Piece == 4) {
    CK_COPY("ca.shared.global", "4, p");
  } else if constexpr (IsStreamed) {
    CK_COPY("cg.shared.global.L2::cache_hint", "16, p, %3", "l"(CachePolicy(true).bits));
  } else {
    CK_COPY("cg.shared.global", "16, p");
  }
#undef CK_COPY
}

// The same for its first `bytes`, with zeros for the rest.
template <int Piece>
CK_DEVICE void start_partial_piece(uint32_t to, const void* from, int bytes) {
  if constexpr (Piece == 4) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(to), "l"(from), "r"(bytes) : "memory");
  } else {
    start_partial_chunk(to, from, bytes);
  }
}

// Like sync_block, for warps that come from different places in the code.
CK_DEVICE void sync_block_from_anywhere() { asm volatile("barrier.sync 0;" ::: "memory"); }

CK_DEVICE void store_pair_in_cluster(uint32_t address, float low, float high) {
  asm volatile("st.shared::cluster.v2.f32 [%0], {%1, %2};" ::"r"(address), "f"(low), "f"(high) : "memory");
}

// Like send_to_block, for four floats.
CK_DEVICE void send_four_to_block(int rank, uint32_t address, const float* values, PhaseBarrier& arrival) {
  asm volatile(
      "st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%1, %2, %3, %4}, [%5];" ::"r"(
          address_in_block(address, rank)),
      "f"(values[0]), "f"(values[1]), "f"(values[2]), "f"(values[3]),
      "r"(address_in_block(arrival.address(), rank))
      : "memory");
}

}  // namespace ck::tile
