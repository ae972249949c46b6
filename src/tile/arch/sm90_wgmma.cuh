// Hopper's asynchronous matrix instruction: a warp group computes D (64 x N) += A (64 x 16) B (16 x N).
#pragma once

#include "tile/arch/nvidia.cuh"

namespace ck::tile {

// An operand in shared memory, in swizzled rows of 128 bytes.
template <bool SumsAcrossRows, int PanelBytes>
struct MatrixDescriptor {
  static constexpr int is_transposed = SumsAcrossRows ? 1 : 0;
  uint32_t start;  // in units of 16 bytes

  [[nodiscard]] CK_DEVICE uint64_t bits() const {
    constexpr uint64_t eight_rows = 1024 / 16;
    constexpr uint64_t swizzle_128 = 1;
    constexpr uint32_t panel_step = SumsAcrossRows ? PanelBytes / 16 : 1;
    return (swizzle_128 << 62) | (eight_rows << 32) | (start + (panel_step << 16));
  }
};

CK_DEVICE uint32_t descriptor_start(uint32_t shared_address) { return (shared_address & 0x3ffff) / 16; }

CK_DEVICE void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
CK_DEVICE void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int Pending>
CK_DEVICE void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// Stops the compiler from moving uses of a register across the instructions above.
CK_DEVICE void pin(float& value) { asm volatile("" : "+f"(value)::"memory"); }
CK_DEVICE void pin(uint32_t& value) { asm volatile("" : "+r"(value)::"memory"); }

// Inline assembly has no loops, so each register of D is spelled out.
// clang-format off
#define CK_D4(i) "+f"(d[i]), "+f"(d[(i) + 1]), "+f"(d[(i) + 2]), "+f"(d[(i) + 3])
#define CK_D16(i) CK_D4(i), CK_D4((i) + 4), CK_D4((i) + 8), CK_D4((i) + 12)
#define CK_D_N64 CK_D16(0), CK_D16(16)
#define CK_D_N128 CK_D_N64, CK_D16(32), CK_D16(48)
#define CK_NAMES_N64 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15," \
                     "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define CK_NAMES_N128 CK_NAMES_N64 ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47," \
                                   "%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define CK_WGMMA_OF(type, n, operands, ...)                                                        \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." type "." type                     \
               " {" CK_NAMES_N##n "}, " operands ";" : CK_D_N##n : __VA_ARGS__)
#define CK_WGMMA(n, operands, ...)                                                                 \
  if constexpr (N == (n) && std::is_same_v<Element, bf16>) CK_WGMMA_OF("bf16", n, operands, __VA_ARGS__); \
  if constexpr (N == (n) && std::is_same_v<Element, fp16>) CK_WGMMA_OF("f16", n, operands, __VA_ARGS__)

// A from shared memory.
template <class Element, int N, bool Accumulates, class A, class B>
CK_DEVICE void wgmma(float* d, A a, B b) {
  static_assert(N == 64 || N == 128);
#define CK_INPUTS "l"(a.bits()), "l"(b.bits()), "n"(int{Accumulates}), "n"(A::is_transposed), "n"(B::is_transposed)
  CK_WGMMA(64, "%32, %33, %34, 1, 1, %35, %36", CK_INPUTS);
  CK_WGMMA(128, "%64, %65, %66, 1, 1, %67, %68", CK_INPUTS);
#undef CK_INPUTS
}

// A from four registers.
template <class Element, int N, bool Accumulates, class B>
CK_DEVICE void wgmma(float* d, const uint32_t* a, B b) {
  static_assert(N == 64 || N == 128);
#define CK_INPUTS "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b.bits()), "n"(int{Accumulates}), "n"(B::is_transposed)
  CK_WGMMA(64, "{%32, %33, %34, %35}, %36, %37, 1, 1, %38", CK_INPUTS);
  CK_WGMMA(128, "{%64, %65, %66, %67}, %68, %69, 1, 1, %70", CK_INPUTS);
#undef CK_INPUTS
}
// clang-format on

#undef CK_WGMMA
#undef CK_WGMMA_OF
#undef CK_NAMES_N128
#undef CK_NAMES_N64
#undef CK_D_N128
#undef CK_D_N64
#undef CK_D16
#undef CK_D4

}  // namespace ck::tile
