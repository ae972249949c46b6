// A tensor in global memory as Hopper's copy engine (TMA) addresses it.
#pragma once

#include <array>
#include <cstdint>

#include "base/data_type.hpp"

namespace ck::tile {

// Shared memory holds tiles in panels whose rows are this long, which is the span of the widest swizzle.
inline constexpr int panel_row_bytes = 128;

// The copy engine needs the address and all but the first stride to be multiples of this.
inline constexpr int tensor_map_alignment = 16;
inline constexpr int64_t tensor_map_stride_limit = int64_t{1} << 40;

// Axes run from the fastest. Loads past an edge give zeros, and stores there are dropped.
struct TensorMapLayout {
  void* data = nullptr;
  DataType dtype = DataType::bf16;
  std::array<uint64_t, 4> shape{};
  std::array<uint64_t, 3> stride_bytes{};  // of axes 1 to 3; axis 0 is contiguous
  std::array<uint32_t, 4> box{};           // what one copy moves
  bool is_swizzled = true;
};

// The driver's encoding of a layout. Kernels take it as part of their argument.
struct alignas(64) TensorMap {
  std::array<uint64_t, 16> opaque;
};

}  // namespace ck::tile
