#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "dispatch/kernel.hpp"
#include "ops/fmha/problem.hpp"

namespace ck::portable {

// One compiled kernel. A block takes `tile_length` keys in the middle backward stage, and queries elsewhere.
struct Stage {
  fmha::Pass pass;
  std::string kernel;
  int tile_length;
  int block_size;

  // Tiles, heads and sequences.
  [[nodiscard]] std::array<int64_t, 3> blocks(const fmha::Shape& shape) const;

  // Empty where no grid holds that many blocks.
  [[nodiscard]] std::optional<Launch> launch(const fmha::Shape& shape) const;
};

// `stages` is one kernel, or the three of fmha_bwd with the middle one first. Each must have a launch.
std::unique_ptr<Schedule> schedule_stages(const std::vector<Stage>& stages, const fmha::Problem& problem);

}  // namespace ck::portable
