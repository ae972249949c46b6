#include "kernels/hopper/lean_key_pitch.hpp"

#include <algorithm>
#include <array>

#include "kernels/hopper/lean_arguments.hpp"
#include "kernels/portable/fmha_traffic.hpp"

namespace ck::hopper::lean {
namespace {

constexpr int sector_bytes = 32;

// The turns in which shared memory serves a chunk from each of eight rows.
int bank_turns(int pitch) {
  constexpr int bank_bytes = 4;
  std::array<int, line_bytes / bank_bytes> loads{};
  for (int row = 0; row < 8; ++row) {
    for (int byte = 0; byte < chunk_bytes; byte += bank_bytes)
      ++loads[((row * pitch) + byte) % line_bytes / bank_bytes];
  }
  return std::ranges::max(loads);
}

int pitch_like_memory(const fmha::Problem& problem, ck_fmha_tensor slot, bool is_aligned) {
  const TensorDesc& desc = problem.tensors[slot].desc;
  const auto columns = static_cast<int>(desc.shape[desc.rank - 1]);
  // A single key counts as aligned whatever its stride.
  const int64_t stride = is_aligned && desc.shape[desc.rank - 3] == 1 ? 0 : desc.strides[desc.rank - 3];
  // Skewed rows need no gaps, unless MASK may have to clear the chunks of one.
  if (!is_aligned && stride == columns && !problem.has_mask_tensor && bank_turns(2 * columns) <= 3)
    return 2 * columns;
  const int least = is_aligned ? 2 * round_up(columns, tile::fragment_size) : (2 * columns) + most_skew;
  int pitch = least + static_cast<int>(((2 * stride) - least) & (sector_bytes - 1));
  while (bank_turns(pitch) > 2) pitch += sector_bytes;
  return pitch;
}

}  // namespace

KeyPitches pitches_like_memory(const fmha::Problem& problem) {
  const bool is_aligned = portable::has_aligned_rows(problem);
  return {pitch_like_memory(problem, CK_FMHA_K, is_aligned),
          pitch_like_memory(problem, CK_FMHA_V, is_aligned)};
}

}  // namespace ck::hopper::lean
