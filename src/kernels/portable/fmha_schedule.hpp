#pragma once

#include <memory>
#include <optional>
#include <string>

#include "dispatch/kernel.hpp"
#include "kernels/portable/fmha_tiling.hpp"
#include "ops/fmha/problem.hpp"

namespace ck::portable {

// One compiled kernel. Of those that only go over rows, the tiling has just the queries.
struct Stage {
  std::string kernel;
  Tiling tiling;
  int block_size;
};

// All that one registered kernel may launch, the side passes apart.
struct Stages {
  Stage main;
  std::optional<Stage> row_dots{};         // in fmha_bwd
  std::optional<Stage> convert_dq{};       // likewise
  std::optional<Stage> query_gradients{};  // for a deterministic run
  std::optional<Stage> merge{};            // where the main one splits the keys
};

// Tiles, heads and sequences.
using Blocks = std::array<int64_t, 3>;

// Where keys are split, those of one share.
Blocks main_blocks(const Stages& stages, const fmha::Problem& problem);

bool fits_grids(const Stages& stages, const fmha::Problem& problem);

// For a problem that fits.
std::unique_ptr<Schedule> schedule_stages(const Stages& stages, const fmha::Problem& problem,
                                          const Target& target);

}  // namespace ck::portable
