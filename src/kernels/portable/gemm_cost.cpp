// How long a portable GEMM kernel takes: rounds of blocks, their steps, and the bytes that they move.
#include "kernels/portable/gemm_cost.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/portable/gemm_fit.hpp"

namespace ck::portable {
namespace {

// Roughly what a compute unit of a recent card manages. A step takes as long as its arithmetic and its loads
// together.
constexpr double matrix_flops_per_us = 6e6;
constexpr double fp32_flops_per_us = 4.4e5;
constexpr double cached_bytes_per_us = 1e5;
constexpr double memory_bytes_per_us = 2e4;
constexpr double unaligned_slowdown = 4;  // of loads that go element by element
constexpr double load_latency_us = 0.6;
constexpr double block_us = 1.5;  // to find a tile and fill the ring
constexpr double launch_us = 3;

// The tiles of a problem. Ragged groups are taken to be of equal size.
struct Tiles {
  Tiles(const GemmTiling& tiling, const gemm::Problem& problem) {
    const double groups = problem.form == gemm::Form::list ? 1 : problem.count;
    for (const gemm::Product& shape : problem.shapes) {
      double rows = groups * ceil_div(shape.m, tiling.m);
      if (problem.form == gemm::Form::ragged_m) {
        // The last tile of a group is half empty on average.
        const double filled = std::min<double>(groups, shape.m);
        rows = std::max(filled, (static_cast<double>(shape.m) / tiling.m) + (filled / 2));
      }
      const double tiles = rows * ceil_div(shape.n, tiling.n);
      const double steps =
          std::ceil(shape.k / (problem.form == gemm::Form::ragged_k ? groups : 1) / tiling.k);
      count += tiles;
      all_steps += tiles * steps;
      if (tiles > 0) most_steps = std::max(most_steps, steps);
    }
  }

  double count = 0;
  double all_steps = 0;
  double most_steps = 0;
};

class Model {
 public:
  Model(const GemmTiling& tiling, const gemm::Problem& problem, const Target& target)
      : tiles(tiling, problem), tiling_(tiling), problem_(problem), units_(target.compute_units) {
    const auto loaded_bytes = [&](const gemm::Operand& operand, int rows) {
      return static_cast<double>(rows * tiling.k * size_of(problem.dtype)) *
             (operand.alignment < 16 && tiling.fit == Fit::any ? unaligned_slowdown : 1);
    };
    const double rate = problem.dtype == DataType::fp32 ? fp32_flops_per_us : matrix_flops_per_us;
    busy_step_us_ =
        (2.0 * tiling.m * tiling.n * tiling.k / rate) +
        ((loaded_bytes(problem.a, tiling.m) + loaded_bytes(problem.b, tiling.n)) / cached_bytes_per_us);
  }

  [[nodiscard]] double microseconds(int splits) const {
    if (tiles.count == 0) return 0;
    const double rounds = std::ceil(tiles.count * splits / units_);
    // Blocks that share a unit hide each other's waits.
    const double together = std::min<double>(rounds, tiling_.blocks_per_unit);
    const double step_us = std::max(busy_step_us_, load_latency_us / together / (tiling_.stages - 1));
    const double ends_us = (block_us / together) + (4.0 * tiling_.m * tiling_.n / cached_bytes_per_us);
    const auto block = [&](double steps) { return ends_us + (std::ceil(steps / splits) * step_us); };
    const double main = std::max(rounds * block(tiles.all_steps / tiles.count), block(tiles.most_steps));
    if (splits == 1) return launch_us + main;
    const double partial_bytes = 4.0 * splits * static_cast<double>(problem_.output_count);
    return (2 * launch_us) + main + (partial_bytes / (memory_bytes_per_us * units_));
  }

  Tiles tiles;

 private:
  const GemmTiling& tiling_;
  const gemm::Problem& problem_;
  double units_;
  double busy_step_us_;
};

}  // namespace

GemmEstimate estimate(const GemmTiling& tiling, const gemm::Problem& problem, const Target& target) {
  const Model model(tiling, problem, target);
  const int given = std::max(problem.split_k, 1);
  GemmEstimate best{given, model.microseconds(given)};
  if (problem.split_k != 0 || model.tiles.count == 0) return best;
  // Splits pay where they fill a few rounds to the brim.
  constexpr int most_rounds = 6;
  for (int rounds = 1; rounds <= most_rounds; ++rounds) {
    const auto splits = static_cast<int>(std::min<double>(
        {rounds * target.compute_units / model.tiles.count, model.tiles.most_steps, gemm::max_split_k}));
    if (splits <= 1) continue;
    const double microseconds = model.microseconds(splits);
    if (microseconds < best.microseconds && !misfit(tiling.fit, problem, splits))
      best = {splits, microseconds};
  }
  return best;
}

}  // namespace ck::portable
