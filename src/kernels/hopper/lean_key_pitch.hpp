#pragma once

#include "ops/fmha/problem.hpp"

namespace ck::hopper::lean {

// The bytes between the rows of forward's panels of K and V.
struct KeyPitches {
  int k;
  int v;
};

// With these, rows lie in shared memory as they do among the cache's sectors. Otherwise a sector that is
// split between two there is fetched twice.
KeyPitches pitches_like_memory(const fmha::Problem& problem);

}  // namespace ck::hopper::lean
