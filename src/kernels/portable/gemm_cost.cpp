// How long a portable GEMM kernel takes: rounds of blocks, their steps, and the bytes that they move.
#include "kernels/portable/gemm_cost.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/portable/gemm_fit.hpp"

namespace ck::portable {
namespace {

// What a compute unit manages, fitted to an H100's times. A step takes as long as its arithmetic, its loads
// and its wait for them together.
struct Rates {
  double flops_per_us;
  double loaded_bytes_per_us;
  double element_wise_slowdown;
  double turning_slowdown;  // of an operand whose lines run along K
  double stored_sums_per_us;
  double wait_us;
  double block_us;  // to find a tile and fill the ring
  double launch_us;
};

constexpr Rates narrow_rates{1.2e7, 1e5, 6, 1, 1e4, 0.4, 1, 4};
constexpr Rates float_rates{5.24e5, 5.3e4, 2, 2, 3.2e3, 0.5, 0.56, 5.65};
constexpr double added_sums_per_us = 3.3e3;  // by the sum of the splits

const Rates& rates_of(const gemm::Problem& problem) {
  return problem.dtype == DataType::fp32 ? float_rates : narrow_rates;
}

// Without its wait.
double busy_step_us(const GemmTiling& tiling, const gemm::Problem& problem) {
  const Rates& rates = rates_of(problem);
  const auto load_us = [&](const gemm::Operand& operand, int rows, gemm::Layout along_k) {
    const bool is_element_wise = operand.alignment < chunk_bytes && tiling.fit == Fit::any;
    const auto bytes = static_cast<double>(size_of(problem.dtype) * rows * tiling.k);
    return bytes / rates.loaded_bytes_per_us * (is_element_wise ? rates.element_wise_slowdown : 1) *
           (operand.layout == along_k ? rates.turning_slowdown : 1);
  };
  const double flops = 2.0 * tiling.m * tiling.n * tiling.k;
  return (flops / rates.flops_per_us) + load_us(problem.a, tiling.m, gemm::Layout::row) +
         load_us(problem.b, tiling.n, gemm::Layout::col);
}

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

double microseconds(const GemmTiling& tiling, const gemm::Problem& problem, const Tiles& tiles, int units,
                    int splits) {
  const Rates& rates = rates_of(problem);
  const double rounds =
      tiling.blocks_abreast * std::ceil(tiles.count * splits / units / tiling.blocks_abreast);
  // Blocks that share a unit hide each other's waits.
  const double together = std::min<double>(rounds, tiling.blocks_per_unit);
  const double step_us = busy_step_us(tiling, problem) + (rates.wait_us / together / (tiling.stages - 1));
  const double ends_us = (rates.block_us / together) + (tiling.m * tiling.n / rates.stored_sums_per_us);
  const auto block = [&](double steps) { return ends_us + (std::ceil(steps / splits) * step_us); };
  const double main_us =
      rates.launch_us + std::max(rounds * block(tiles.all_steps / tiles.count), block(tiles.most_steps));
  if (splits == 1) return main_us;
  return main_us + rates.launch_us +
         (splits * static_cast<double>(problem.output_count) / (added_sums_per_us * units));
}

}  // namespace

GemmEstimate estimate(const GemmTiling& tiling, const gemm::Problem& problem, const Target& target) {
  const Tiles tiles(tiling, problem);
  const int given = std::max(problem.split_k, 1);
  if (tiles.count == 0) return {given, 0};
  const auto with = [&](int splits) {
    return GemmEstimate{splits, microseconds(tiling, problem, tiles, target.compute_units, splits)};
  };
  GemmEstimate best = with(given);
  if (problem.split_k != 0) return best;
  // Splits pay where they fill a few rounds to the brim.
  constexpr int most_rounds = 6;
  for (int rounds = 1; rounds <= most_rounds * tiling.blocks_abreast; ++rounds) {
    const auto splits = static_cast<int>(
        std::min<double>({rounds * target.compute_units / tiles.count, tiles.most_steps, gemm::max_split_k}));
    if (splits <= 1) continue;
    const GemmEstimate split = with(splits);
    if (split.microseconds < best.microseconds && !misfit(tiling.fit, problem, splits)) best = split;
  }
  return best;
}

}  // namespace ck::portable
