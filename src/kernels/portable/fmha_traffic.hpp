// What the estimates of all attention kernels for GPUs need to know of a problem's tensors.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/fmha/problem.hpp"
#include "ops/fmha/score_layout.hpp"
#include "tile/fragment.hpp"

namespace ck::portable {

inline constexpr std::array head_slots{CK_FMHA_Q,  CK_FMHA_K,  CK_FMHA_V,  CK_FMHA_O,
                                       CK_FMHA_DO, CK_FMHA_DQ, CK_FMHA_DK, CK_FMHA_DV};

// Whether every row of every tensor of heads consists of whole, aligned chunks.
inline bool has_aligned_rows(const fmha::Problem& problem) {
  constexpr int chunk_bytes = sizeof(tile::Chunk);
  constexpr int elements = chunk_bytes / sizeof(uint16_t);
  const auto is_aligned = [&](ck_fmha_tensor slot) {
    const TensorDesc& desc = problem.tensors[slot].desc;
    if (!problem.uses(slot)) return true;
    bool holds = desc.shape[desc.rank - 1] % elements == 0 && desc.strides[desc.rank - 1] == 1;
    for (int axis = 0; axis < desc.rank - 1; ++axis)
      holds &= desc.shape[axis] == 1 || desc.strides[axis] % elements == 0;
    return holds;
  };
  return problem.alignment >= chunk_bytes && std::ranges::all_of(head_slots, is_aligned);
}

// The microseconds in which an H100 moves each of those tensors once. Forward reads only the keys that it
// sees.
inline double traffic_microseconds(const fmha::Problem& problem) {
  constexpr double elements_per_us = 1.5e6;
  const fmha::Shape& shape = problem.shape;
  const double seen =
      std::max(problem.visibility(problem.window).keys_seen_by({0, shape.seqlen_q}).size(), 0);
  double elements = 0;
  for (const ck_fmha_tensor slot : head_slots) {
    if (!problem.uses(slot)) continue;
    const bool is_partly_read =
        problem.pass == fmha::Pass::forward && (slot == CK_FMHA_K || slot == CK_FMHA_V);
    elements += static_cast<double>(problem.tensors[slot].desc.element_count()) *
                (is_partly_read ? seen / std::max(shape.seqlen_k, 1) : 1);
  }
  return elements / elements_per_us;
}

inline double stored_scores(const fmha::Problem& problem, ck_fmha_tensor slot) {
  if (!problem.uses(slot)) return 0;
  return static_cast<double>(fmha::entries_of(fmha::stored_shape(problem.tensors[slot].desc)));
}

inline constexpr double dsinks_us = 3;

// What an op takes beside its main kernel's arithmetic, fitted to an H100 on random problems. With these the
// estimates of different families compare.
struct Overheads {
  double least_us = 0;
  double traffic_factor = 1;
  double packed_us = 0;
  double mask_us = 0;
  double dbias_us = 0;
  double us_per_dbias_entry = 0;
  // For copies of tensors whose rows are not aligned. The factor is on the traffic.
  double unaligned_us = 0;
  double unaligned_factor = 0;
};

inline double op_microseconds(const fmha::Problem& problem, double arithmetic_us,
                              const Overheads& overheads) {
  const double traffic_us = traffic_microseconds(problem);
  return overheads.least_us + std::hypot(arithmetic_us, overheads.traffic_factor * traffic_us) +
         (problem.is_packed() ? overheads.packed_us : 0) + (problem.has_mask_tensor ? overheads.mask_us : 0) +
         (problem.uses(CK_FMHA_DSINKS) ? dsinks_us : 0) +
         (problem.uses(CK_FMHA_DBIAS) ? overheads.dbias_us : 0) +
         (overheads.us_per_dbias_entry * stored_scores(problem, CK_FMHA_DBIAS)) +
         (has_aligned_rows(problem) ? 0 : overheads.unaligned_us + (overheads.unaligned_factor * traffic_us));
}

}  // namespace ck::portable
