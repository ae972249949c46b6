#pragma once

#include "kernels/hopper/lean_moves.cuh"
#include "kernels/portable/fmha_masked_values.hpp"

namespace ck::hopper::lean {

// Clears what is not finite in the values of keys that MASK hides. A row may start anywhere in a chunk.
template <class Element>
CK_DEVICE void clear_masked_values(const Panel& values, const SequenceView& sequence, const TileRows& rows,
                                   int count, fmha::Range keys) {
  const auto chunk_with = [&](int row, int column) { return chunk_around(address_in(values, row, column)); };
  tile::Chunk extremes{};
  OwnChunks(1).for_rows(keys.size(), [&](int row) {
#pragma unroll 4
    for (uint32_t chunk = chunk_with(row, 0); chunk <= chunk_with(row, values.columns - 1);
         chunk += chunk_bytes)
      tile::keep_extremes(extremes, tile::load_chunk(chunk));
  });
  if (!tile::any_in_block(!portable::is_finite<Element>(extremes))) return;
  const int chunks = ceil_div(values.columns, int{chunk_elements}) + 1;
  for_each_cell(round_up(keys.size(), patch_columns), chunks, [&](int row, int index) {
    const uint32_t chunk = chunk_with(row, index * chunk_elements);
    const uint32_t last = chunk_with(row, values.columns - 1);
    portable::clear_if_masked<Element>(std::min(chunk, last), sequence, rows, count, keys.begin + row,
                                       chunk <= last && row < keys.size());
  });
  tile::sync_block();
}

}  // namespace ck::hopper::lean
