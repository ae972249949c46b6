// From positions in a sequence to tiles, and to the copy engine's coordinates.
#pragma once

#include "kernels/hopper/tickets.hpp"
#include "tile/arch/sm90_copy.cuh"

namespace ck::hopper {

// The tiles that hold `positions`. Where there are none it is one tile past the end of the sequence: that
// loads as zeros and is masked, so the kernels need no case for a tile without work.
template <int TileLength>
CK_DEVICE fmha::Range tiles_to_visit(fmha::Range positions, int length) {
  if (!positions.empty()) return fmha::tiles_holding(positions, TileLength);
  const int past_end = (length / TileLength) + 1;
  return {past_end, past_end + 1};
}

// The tiles that lie wholly inside `positions`.
template <int TileLength>
CK_DEVICE fmha::Range tiles_inside(fmha::Range positions) {
  return {ceil_div(positions.begin, TileLength), positions.end / TileLength};
}

// Where one head of a sequence starts. In either mode the copy engine stops at the sequence's end.
CK_DEVICE tile::BoxOrigin first_row(const Tickets& tickets, Head head, fmha::Range sequence) {
  return tickets.are_packed() ? tile::BoxOrigin::of_window(sequence.begin, sequence.end, head.index)
                              : tile::BoxOrigin{0, 0, head.index, head.batch};
}

}  // namespace ck::hopper
