// Single threads' asynchronous copies of a word or a chunk.
#pragma once

#include "tile/arch/sm90_chunks.cuh"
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

}  // namespace ck::tile
