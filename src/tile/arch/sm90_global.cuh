// Accesses to global memory under a condition. A branch instead would keep the compiler from sharing
// address arithmetic between them.
#pragma once

#include "tile/arch/nvidia.cuh"

namespace ck::tile {

// Zeros where `condition` fails. These two bypass the L1 cache, so they see what other blocks wrote.
CK_DEVICE uint4 load_chunk_if(bool condition, const void* from) {
  uint4 chunk{};
  asm volatile("{.reg .pred p; setp.ne.u32 p, %5, 0; @p ld.global.cg.v4.b32 {%0, %1, %2, %3}, [%4];}"
               : "+r"(chunk.x), "+r"(chunk.y), "+r"(chunk.z), "+r"(chunk.w)
               : "l"(from), "r"(condition ? 1 : 0)
               : "memory");
  return chunk;
}

CK_DEVICE float load_fresh_if(bool condition, const float* from) {
  float value = 0;
  asm volatile("{.reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.cg.f32 %0, [%1];}"
               : "+f"(value)
               : "l"(from), "r"(condition ? 1 : 0)
               : "memory");
  return value;
}

// The compiler can't move this down to where its result is used.
CK_DEVICE uint32_t load_word_now(const uint32_t* from) {
  uint32_t word = 0;
  asm volatile("ld.global.b32 %0, [%1];" : "=r"(word) : "l"(from) : "memory");
  return word;
}

CK_DEVICE void store_chunk_if(bool condition, void* to, uint4 chunk) {
  asm volatile(
      "{.reg .pred p; setp.ne.u32 p, %5, 0; @p st.global.v4.b32 [%4], {%0, %1, %2, %3};}" ::"r"(chunk.x),
      "r"(chunk.y), "r"(chunk.z), "r"(chunk.w), "l"(to), "r"(condition ? 1 : 0)
      : "memory");
}

CK_DEVICE void store_element_if(bool condition, uint16_t* to, uint16_t element) {
  asm volatile("{.reg .pred p; setp.ne.u32 p, %2, 0; @p st.global.b16 [%0], %1;}" ::"l"(to), "h"(element),
               "r"(condition ? 1 : 0)
               : "memory");
}

CK_DEVICE void store_element_if(bool condition, float* to, float element) {
  asm volatile("{.reg .pred p; setp.ne.u32 p, %2, 0; @p st.global.f32 [%0], %1;}" ::"l"(to), "f"(element),
               "r"(condition ? 1 : 0)
               : "memory");
}

CK_DEVICE void store_pair_if(bool condition, float* to, float low, float high) {
  asm volatile("{.reg .pred p; setp.ne.u32 p, %3, 0; @p st.global.v2.f32 [%0], {%1, %2};}" ::"l"(to),
               "f"(low), "f"(high), "r"(condition ? 1 : 0)
               : "memory");
}

// Counts up, and gives the count before that. The assembler would wait for the result of an addition at once.
CK_DEVICE int draw_ticket_if(bool condition, int* counter) {
  int ticket = 0;
  asm volatile("{.reg .pred p; setp.ne.u32 p, %2, 0; @p atom.global.inc.u32 %0, [%1], 0x7fffffff;}"
               : "+r"(ticket)
               : "l"(counter), "r"(condition ? 1 : 0)
               : "memory");
  return ticket;
}

// Into the L2 cache.
CK_DEVICE void prefetch_line_if(bool condition, const void* data) {
  asm volatile("{.reg .pred p; setp.ne.u32 p, %1, 0; @p prefetch.global.L2 [%0];}" ::"l"(data),
               "r"(condition ? 1 : 0));
}

// Atomically, element by element.
CK_DEVICE void add_four_if(bool condition, float* to, const float* values) {
  asm volatile(
      "{.reg .pred p; setp.ne.u32 p, %5, 0; @p red.global.add.v4.f32 [%0], {%1, %2, %3, %4};}" ::"l"(to),
      "f"(values[0]), "f"(values[1]), "f"(values[2]), "f"(values[3]), "r"(condition ? 1 : 0));
}

CK_DEVICE void add_float_if(bool condition, float* to, float value) {
  asm volatile("{.reg .pred p; setp.ne.u32 p, %2, 0; @p red.global.add.f32 [%0], %1;}" ::"l"(to), "f"(value),
               "r"(condition ? 1 : 0));
}

// Loads from this address can't move up past here, and so not past the wait for the launch before.
template <class Stored>
CK_DEVICE void pin_address(const Stored*& address) {
  asm volatile("" : "+l"(address)::"memory");
}

// Of memory that this launch doesn't write; 0 where `condition` fails.
template <class Stored>
CK_DEVICE uint32_t load_bits_if(bool condition, const Stored* from) {
  uint32_t bits = 0;
  if constexpr (sizeof(Stored) == sizeof(uint32_t)) {
    asm("{.reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.b32 %0, [%1];}"
        : "+r"(bits)
        : "l"(from), "r"(condition ? 1 : 0));
  } else {
    asm("{.reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.u16 %0, [%1];}"
        : "+r"(bits)
        : "l"(from), "r"(condition ? 1 : 0));
  }
  return bits;
}

template <class Stored>
CK_DEVICE float load_as_float_if(bool condition, const Stored* from) {
  if constexpr (std::is_same_v<Stored, float>) {
    return __uint_as_float(load_bits_if(condition, from));
  } else {
    return unpack<Stored>(load_bits_if(condition, from)).x;
  }
}

// The same for two aligned neighbours.
template <class Stored>
CK_DEVICE float2 load_pair_if(bool condition, const Stored* from) {
  if constexpr (std::is_same_v<Stored, float>) {
    float2 pair{};
    asm("{.reg .pred p; setp.ne.u32 p, %3, 0; @p ld.global.v2.f32 {%0, %1}, [%2];}"
        : "+f"(pair.x), "+f"(pair.y)
        : "l"(from), "r"(condition ? 1 : 0));
    return pair;
  } else {
    return unpack<Stored>(load_bits_if(condition, reinterpret_cast<const uint32_t*>(from)));
  }
}

}  // namespace ck::tile
