#pragma once

#include <algorithm>

#include "ops/fmha/problem.hpp"

namespace ck::portable {

// The positions that a grid covers. In group mode its blocks stride over any further ones.
inline int64_t covered_queries(const fmha::Problem& problem) {
  const int declared = problem.shape.seqlen_q;
  return problem.is_packed() ? std::min<int64_t>(std::max(declared, 1), problem.total_q) : declared;
}

}  // namespace ck::portable
