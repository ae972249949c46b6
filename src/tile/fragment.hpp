// What the fragments of every matrix unit have in common.
#pragma once

#include <array>
#include <cstdint>

namespace ck::tile {

// Products are made of square fragments with this many rows.
inline constexpr int fragment_size = 16;

// An operand's place in left * transpose(right). The two may order their registers differently.
enum class Side : uint8_t { left, right };

// What a thread moves in one access to global memory.
struct alignas(16) Chunk {
  std::array<uint32_t, 4> words;
};

// Neighbours that move in one access.
template <class Value, int Count>
struct alignas(Count * sizeof(Value)) Vector : std::array<Value, Count> {};

}  // namespace ck::tile
