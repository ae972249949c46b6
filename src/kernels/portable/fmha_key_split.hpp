// Forward with few queries is bound by reading K and V, so it needs enough blocks to keep memory busy.
#pragma once

#include "base/target.hpp"
#include "kernels/portable/fmha_tiling.hpp"
#include "ops/fmha/problem.hpp"

namespace ck::portable {

struct KeyShares {
  int count = 1;
  double microseconds = 0;  // estimated, for the whole op
};

// For tiles that hold all the heads of a group.
KeyShares choose_key_shares(const fmha::Problem& problem, const Tiling& tiling, const Target& target);

// Keeps a sequence's rows, and its tiles times their shares, inside an int.
inline constexpr int64_t max_stacked_rows = int64_t{1} << 28;

}  // namespace ck::portable
