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
#define CK_D8(i) CK_D4(i), CK_D4((i) + 4)
#define CK_D_16 CK_D8(0)
#define CK_D_32 CK_D_16, CK_D8(8)
#define CK_D_48 CK_D_32, CK_D8(16)
#define CK_D_64 CK_D_48, CK_D8(24)
#define CK_D_80 CK_D_64, CK_D8(32)
#define CK_D_96 CK_D_80, CK_D8(40)
#define CK_D_112 CK_D_96, CK_D8(48)
#define CK_D_128 CK_D_112, CK_D8(56)
#define CK_D_144 CK_D_128, CK_D8(64)
#define CK_D_160 CK_D_144, CK_D8(72)
#define CK_D_176 CK_D_160, CK_D8(80)
#define CK_D_192 CK_D_176, CK_D8(88)
#define CK_D_208 CK_D_192, CK_D8(96)
#define CK_D_224 CK_D_208, CK_D8(104)
#define CK_D_240 CK_D_224, CK_D8(112)
#define CK_D_256 CK_D_240, CK_D8(120)
#define CK_NAMES_16 "%0,%1,%2,%3,%4,%5,%6,%7"
#define CK_NAMES_32 CK_NAMES_16 ",%8,%9,%10,%11,%12,%13,%14,%15"
#define CK_NAMES_48 CK_NAMES_32 ",%16,%17,%18,%19,%20,%21,%22,%23"
#define CK_NAMES_64 CK_NAMES_48 ",%24,%25,%26,%27,%28,%29,%30,%31"
#define CK_NAMES_80 CK_NAMES_64 ",%32,%33,%34,%35,%36,%37,%38,%39"
#define CK_NAMES_96 CK_NAMES_80 ",%40,%41,%42,%43,%44,%45,%46,%47"
#define CK_NAMES_112 CK_NAMES_96 ",%48,%49,%50,%51,%52,%53,%54,%55"
#define CK_NAMES_128 CK_NAMES_112 ",%56,%57,%58,%59,%60,%61,%62,%63"
#define CK_NAMES_144 CK_NAMES_128 ",%64,%65,%66,%67,%68,%69,%70,%71"
#define CK_NAMES_160 CK_NAMES_144 ",%72,%73,%74,%75,%76,%77,%78,%79"
#define CK_NAMES_176 CK_NAMES_160 ",%80,%81,%82,%83,%84,%85,%86,%87"
#define CK_NAMES_192 CK_NAMES_176 ",%88,%89,%90,%91,%92,%93,%94,%95"
#define CK_NAMES_208 CK_NAMES_192 ",%96,%97,%98,%99,%100,%101,%102,%103"
#define CK_NAMES_224 CK_NAMES_208 ",%104,%105,%106,%107,%108,%109,%110,%111"
#define CK_NAMES_240 CK_NAMES_224 ",%112,%113,%114,%115,%116,%117,%118,%119"
#define CK_NAMES_256 CK_NAMES_240 ",%120,%121,%122,%123,%124,%125,%126,%127"

// Each N, with the numbers of the operands that follow D.
#define CK_EACH_N(form) \
  form(16, "%8", "%9", "%10", "%11", "%12", "%13", "%14"); \
  form(32, "%16", "%17", "%18", "%19", "%20", "%21", "%22"); \
  form(48, "%24", "%25", "%26", "%27", "%28", "%29", "%30"); \
  form(64, "%32", "%33", "%34", "%35", "%36", "%37", "%38"); \
  form(80, "%40", "%41", "%42", "%43", "%44", "%45", "%46"); \
  form(96, "%48", "%49", "%50", "%51", "%52", "%53", "%54"); \
  form(112, "%56", "%57", "%58", "%59", "%60", "%61", "%62"); \
  form(128, "%64", "%65", "%66", "%67", "%68", "%69", "%70"); \
  form(144, "%72", "%73", "%74", "%75", "%76", "%77", "%78"); \
  form(160, "%80", "%81", "%82", "%83", "%84", "%85", "%86"); \
  form(176, "%88", "%89", "%90", "%91", "%92", "%93", "%94"); \
  form(192, "%96", "%97", "%98", "%99", "%100", "%101", "%102"); \
  form(208, "%104", "%105", "%106", "%107", "%108", "%109", "%110"); \
  form(224, "%112", "%113", "%114", "%115", "%116", "%117", "%118"); \
  form(240, "%120", "%121", "%122", "%123", "%124", "%125", "%126"); \
  form(256, "%128", "%129", "%130", "%131", "%132", "%133", "%134")
#define CK_WGMMA_OF(type, n, operands, ...)                                                        \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." type "." type                     \
               " {" CK_NAMES_##n "}, " operands ";" : CK_D_##n : __VA_ARGS__)
#define CK_WGMMA(n, operands, ...)                                                                 \
  if constexpr (N == (n) && std::is_same_v<Element, bf16>) CK_WGMMA_OF("bf16", n, operands, __VA_ARGS__); \
  if constexpr (N == (n) && std::is_same_v<Element, fp16>) CK_WGMMA_OF("f16", n, operands, __VA_ARGS__)

template <int N>
concept ProductWidth = N > 0 && N <= 256 && N % 16 == 0;

// A from shared memory.
template <class Element, int N, bool Accumulates, class A, class B> requires ProductWidth<N>
CK_DEVICE void wgmma(float* d, A a, B b) {
#define CK_FORM(n, left, right, adds, turn_a, turn_b, ...)                                         \
  CK_WGMMA(n, left ", " right ", " adds ", 1, 1, " turn_a ", " turn_b, "l"(a.bits()), "l"(b.bits()), \
           "n"(int{Accumulates}), "n"(A::is_transposed), "n"(B::is_transposed))
  CK_EACH_N(CK_FORM);
#undef CK_FORM
}

// A from four registers.
template <class Element, int N, bool Accumulates, class B> requires ProductWidth<N>
CK_DEVICE void wgmma(float* d, const uint32_t* a, B b) {
#define CK_FORM(n, a0, a1, a2, a3, right, adds, turn_b)                                            \
  CK_WGMMA(n, "{" a0 ", " a1 ", " a2 ", " a3 "}, " right ", " adds ", 1, 1, " turn_b, "r"(a[0]), "r"(a[1]), \
           "r"(a[2]), "r"(a[3]), "l"(b.bits()), "n"(int{Accumulates}), "n"(B::is_transposed))
  CK_EACH_N(CK_FORM);
#undef CK_FORM
}
// clang-format on

}  // namespace ck::tile
