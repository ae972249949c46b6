// The launches and the workspace of attention on Hopper.
#pragma once

#include <algorithm>
#include <memory>
#include <string>

#include "base/target.hpp"
#include "dispatch/kernel.hpp"
#include "kernels/hopper/fmha_instances.hpp"
#include "kernels/hopper/tile_order.hpp"
#include "ops/fmha/problem.hpp"

namespace ck::hopper {

// One row of a table, for one type. Launches refer to its names.
struct Instance {
  Instance(std::string_view job, DataType type, const Tiling& row)
      : dtype(type),
        tiling(row),
        main(kernel_name(job, type, row)),
        prepare_rows(kernel_name(prepare_rows_job, type, row)),
        finish_rows(kernel_name(finish_rows_job, type, row)) {}

  DataType dtype;
  Tiling tiling;
  std::string main;
  std::string prepare_rows;
  std::string finish_rows;
};

// Under a mask, tiles are about half the longest on average, so this many keep all blocks busy while it runs.
inline int tiles_to_even_out(const fmha::Problem& problem, const Target& target) {
  return problem.spec.algorithm.mask == fmha::MaskKind::none ? 0 : target.compute_units * 5 / 2;
}

inline Launch persistent_launch(const Instance& instance, const TileOrder& order, const Target& target) {
  return {instance.main,
          {static_cast<uint32_t>(std::min(order.size(), target.compute_units)), 1, 1},
          static_cast<uint32_t>(block_size(instance.tiling))};
}

std::unique_ptr<Schedule> schedule_forward(const Instance& instance, const fmha::Problem& problem,
                                           const Target& target);
std::unique_ptr<Schedule> schedule_backward(const Instance& instance, const fmha::Problem& problem,
                                            const Target& target);

}  // namespace ck::hopper
