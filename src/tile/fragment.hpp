// What the fragments of every matrix unit have in common.
#pragma once

#include <array>
#include <cstdint>

namespace ck::tile {

// Products are made of square fragments with this many rows.
inline constexpr int fragment_size = 16;

// An operand's place in left * transpose(right). The two may order their registers differently.
enum class Side : uint8_t { left, right };

// What a thread moves in one access to global memory: eight elements of 16 bits.
struct alignas(16) Chunk {
  static constexpr int size = 8;
  std::array<uint32_t, 4> pairs;
};

}  // namespace ck::tile
