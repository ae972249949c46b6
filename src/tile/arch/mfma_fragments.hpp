// How a wave of 64 lanes holds a 16 x 16 fragment of a matrix: a lane has four neighbours in one row.
// It is written in the names of amd.hpp, so the emulator runs this very file.
#pragma once

#include <array>
#include <cstdint>

#include "base/static_ford.hpp"
#include "tile/fragment.hpp"

namespace ck::tile {

using Sums = std::array<float, 4>;
using Operand = std::array<uint32_t, 2>;  // the same values, rounded and in pairs

// A lane's value v lies in its row `row_slot(v)`, at (lane_row(slot), lane_column(v)) of the fragment.
inline constexpr int rows_per_fragment = 1;
inline constexpr int neighbours_per_lane = 4;
CK_DEVICE constexpr int row_slot(int /*value*/) { return 0; }
CK_DEVICE int lane_row(int /*slot*/) { return lane_index() % 16; }
CK_DEVICE int lane_column(int value) { return (lane_index() / 16 * 4) + value; }

// Combines the values of the lanes that share a row, and gives all of them the result.
template <class Combine>
CK_DEVICE float reduce_row(float value, Combine combine) {
  value = combine(value, shuffle_xor(value, 16));
  return combine(value, shuffle_xor(value, 32));
}

// sums += left * transpose(right). The instruction computes the transpose of that, which leaves the sums
// in the layout of an operand.
template <class Element>
CK_DEVICE void multiply_fragments(Sums& sums, const Operand& left, const Operand& right) {
  mfma<Element>(sums, right, left);
}

// What to XOR into the byte offsets of a row in shared memory, where `Span` is the greatest common divisor
// of a row's bytes and 128. It spreads 16 rows over all banks, and keeps rows r and r + 4 in different
// groups of 32 bytes.
template <int Span>
CK_DEVICE int swizzle(int row) {
  if constexpr (Span == 128) return 8 * (row % 16);
  const int lowest_bit = row / (128 / Span) % 2;
  return 8 * (lowest_bit + ((row & 8) / 4) + (row & 4));
}

// In what follows, `locate(row, column)` is the address of an element in shared memory.
template <Side, class Locate>
CK_DEVICE Operand load_operand(Locate locate) {
  return load_shared<Operand>(locate(lane_row(0), lane_column(0)));
}

template <Side, class Locate>
CK_DEVICE Operand load_transposed_operand(Locate locate) {
  const auto element = [&](int value) -> uint32_t {
    return load_shared<uint16_t>(locate(lane_column(value), lane_row(0)));
  };
  Operand operand{};
  static_for<4>([&](int value) { operand[value / 2] |= element(value) << (value % 2 * 16); });
  return operand;
}

template <class Locate>
CK_DEVICE void store_operand(const Operand& operand, Locate locate) {
  store_shared(locate(lane_row(0), lane_column(0)), operand);
}

// The swizzle may swap the halves of a chunk, so they move one by one.
CK_DEVICE Chunk load_chunk(uint32_t address) {
  const auto low = load_shared<Operand>(address);
  const auto high = load_shared<Operand>(address ^ 8);
  return {{low[0], low[1], high[0], high[1]}};
}

CK_DEVICE void store_chunk(uint32_t address, const Chunk& chunk) {
  store_shared(address, Operand{chunk.words[0], chunk.words[1]});
  store_shared(address ^ 8, Operand{chunk.words[2], chunk.words[3]});
}

// A chunk on its way from global to shared memory, here through registers. The thread calls start, later
// finish, and then await_copies; the destination may change at any time between.
class ChunkCopy {
 public:
  // A chunk that is not inside its tensor arrives as zeros.
  CK_DEVICE void start(uint32_t /*to*/, const void* from, bool is_inside) {
    chunk_ = is_inside ? load_global<Chunk>(from) : Chunk{};
  }
  CK_DEVICE void finish(uint32_t to) const { store_chunk(to, chunk_); }

 private:
  Chunk chunk_{};
};

}  // namespace ck::tile
