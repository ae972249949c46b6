// How a warp holds a 16 x 16 fragment for mma.sync, under the names that mfma_fragments.hpp describes.
// A lane has two neighbours in each 8 x 8 quarter: top left, bottom left, top right, bottom right.
#pragma once

#include "base/static_ford.hpp"
#include "tile/arch/sm80.cuh"
#include "tile/fragment.hpp"

namespace ck::tile {

using Sums = std::array<float, 8>;
using Operand = std::array<uint32_t, 4>;

inline constexpr int rows_per_fragment = 2;
inline constexpr int neighbours_per_lane = 2;
CK_DEVICE constexpr int row_slot(int value) { return value / 2 % 2; }
CK_DEVICE int lane_row(int slot) { return (lane_index() / 4) + (8 * slot); }
CK_DEVICE int lane_column(int value) { return (lane_index() % 4 * 2) + (value % 2) + (value / 4 * 8); }

template <class Combine>
CK_DEVICE float reduce_row(float value, Combine combine) {
  return reduce_lanes<4>(value, combine);
}

// One instruction takes eight rows of `right`, whose two registers must be neighbours. So a right operand
// holds its quarters in the order top left, top right, bottom left, bottom right.
template <class Element>
CK_DEVICE void multiply_fragments(Sums& sums, const Operand& left, const Operand& right) {
#define CK_MMA(type)                                                                                       \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                                               \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                               \
      : "+f"(sums[4 * half]), "+f"(sums[4 * half + 1]), "+f"(sums[4 * half + 2]), "+f"(sums[4 * half + 3]) \
      : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right[2 * half]),                      \
        "r"(right[2 * half + 1]))
  static_for<2>([&](int half) {
    if constexpr (std::is_same_v<Element, bf16>) {
      CK_MMA("bf16");
    } else {
      CK_MMA("f16");
    }
  });
#undef CK_MMA
}

// It spreads the chunks of eight rows over all banks.
template <int Span>
CK_DEVICE int swizzle(int row) {
  return 16 * (row % 8 / (128 / Span));
}

namespace detail {
// Each eight lanes name the rows of one quarter to ldmatrix.
template <bool GoesDownFirst, class Locate>
CK_DEVICE uint32_t quarter_row(Locate locate) {
  const int first = lane_index() & 8;
  const int second = (lane_index() & 16) / 2;
  return locate((lane_index() % 8) + (GoesDownFirst ? first : second), GoesDownFirst ? second : first);
}
}  // namespace detail

template <Side Place, class Locate>
CK_DEVICE Operand load_operand(Locate locate) {
  Operand operand;
  load_fragment(operand.data(), detail::quarter_row<Place == Side::left>(locate));
  return operand;
}

template <Side Place, class Locate>
CK_DEVICE Operand load_transposed_operand(Locate locate) {
  Operand operand;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(operand[0]), "=r"(operand[1]), "=r"(operand[2]), "=r"(operand[3])
               : "r"(detail::quarter_row<Place == Side::right>(locate))
               : "memory");
  return operand;
}

template <class Locate>
CK_DEVICE void store_operand(const Operand& operand, Locate locate) {
  static_for<4>([&](int pair) {
    store_shared(locate(lane_row(row_slot(2 * pair)), lane_column(2 * pair)), operand[pair]);
  });
}

CK_DEVICE Chunk load_chunk(uint32_t address) { return load_shared<Chunk>(address); }
CK_DEVICE void store_chunk(uint32_t address, const Chunk& chunk) { store_shared(address, chunk); }

// cp.async goes past the registers, so there is nothing to hold and nothing to finish.
struct ChunkCopy {
  CK_DEVICE static void start(uint32_t to, const void* from, bool is_inside) {
    asm volatile(
        "{\n"
        ".reg .pred outside;\n"
        "setp.eq.u32 outside, %2, 0;\n"
        "cp.async.cg.shared.global.L2::128B [%0], [%1], 16, outside;\n"
        "}" ::"r"(to),
        "l"(from), "r"(is_inside ? 1 : 0)
        : "memory");
  }
  CK_DEVICE static void finish(uint32_t /*to*/) {}
};

CK_DEVICE void await_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }
CK_DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int Pending>
CK_DEVICE void await_older_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

}  // namespace ck::tile
