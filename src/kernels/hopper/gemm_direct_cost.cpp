// Three limits: the blocks' waits, a multiprocessor's work, and the bytes that go through memory.
#include "kernels/hopper/gemm_direct_cost.hpp"

#include "kernels/hopper/gemm_census.hpp"

namespace ck::hopper::direct_gemm {
namespace {

// In microseconds. Blocks on one multiprocessor hide each other's waits, but not their work.
struct Times {
  double launch;
  double block_wait;
  double cluster_wait;
  double step_wait;
  double block;
  double store;      // of a whole tile
  double odd_store;  // more, where it goes element by element
  double step;
  double load;            // of a step of a whole operand
  double unaligned_load;  // more
  double megabyte;
  double listed_group = 0;  // more than in the rival kernels, whose table may leave out empty groups
};

constexpr Times narrow_times{5.0, 0.27, 1.95, 0.83, 0.88, 0.1, 1.0, 0.32, 0.025, 0.23, 0.36, 0.05};
constexpr Times small_float_times{5.8, 0.46, 2.4, 0.66, 0.78, 0.05, 1.4, 0.91, 0.15, 0.2, 0.52};
constexpr Times large_float_times{5.8, 1.1, 4.1, 0.96, 0.46, 1.7, 1.6, 1.3, 0.22, 0.31, 0.55};

const Times& times_of(const Tiling& tiling) {
  if (tiling.dtype != DataType::fp32) return narrow_times;
  return tiling.side > step_depth ? large_float_times : small_float_times;
}

class Model {
 public:
  Model(const Tiling& tiling, const gemm::Problem& problem, const Target& target)
      : times_(times_of(tiling)),
        problem_(problem),
        units_(std::max(target.compute_units, 1)),
        blocks_per_unit_(tiling.blocks_per_unit) {
    double depth = 0;
    for (const gemm::Product& shape : problem.shapes) {
      const GroupTiles group(problem, shape, tiling.as_gemm_tiling());
      census_.add(group);
      depth += group.count() * std::min<double>(static_cast<double>(shape.k) / step_depth, group.steps);
    }
    if (is_empty()) return;
    const double rows = census_.rows / census_.tiles / tiling.side;
    const double columns = census_.columns / census_.tiles / tiling.side;
    const auto load_us = [&](const gemm::Operand& operand) {
      return times_.load + (operand.alignment < 16 ? times_.unaligned_load : 0);
    };
    step_us_ = (times_.step * depth / std::max(census_.steps, 1.0)) + (rows * load_us(problem.a)) +
               (columns * load_us(problem.b));
    store_us_ = rows * columns * (times_.store + (problem.shapes.front().n % 2 * times_.odd_store));
  }

  [[nodiscard]] bool is_empty() const { return census_.tiles == 0; }

  // The most splits whose blocks fill this share of the card.
  [[nodiscard]] int splits_filling(double share, int sharers) const {
    const double splits = std::min(share * usable_units(units_, sharers) * blocks_per_unit_ / census_.tiles,
                                   census_.most_steps) /
                          sharers;
    return static_cast<int>(std::clamp<double>(splits, 1, gemm::max_split_k));
  }

  [[nodiscard]] Estimate with(int splits, int sharers) const {
    const double parts = splits * sharers;
    const double blocks_per_unit = census_.tiles * parts / usable_units(units_, sharers);
    const double ends_us = times_.block + (store_us_ / sharers);
    const auto alone = [&](double steps) {
      return times_.block_wait + (sharers > 1 ? times_.cluster_wait : 0) + ends_us +
             (std::ceil(steps / parts) * (times_.step_wait + step_us_));
    };
    const double steps = census_.steps / census_.tiles;
    const double waits_us =
        std::max(std::ceil(blocks_per_unit / blocks_per_unit_) * alone(steps), alone(census_.most_steps));
    const double work_us = std::ceil(blocks_per_unit) * (ends_us + (std::ceil(steps / parts) * step_us_));
    const double table_us = problem_.form == gemm::Form::list ? times_.listed_group * problem_.count : 0;
    const double memory_us = bytes_ * 1e-6 * times_.megabyte;
    return {
        splits, sharers,
        times_.launch + table_us + overlapped(waits_us, work_us, memory_us) + summing_us(problem_, splits)};
  }

 private:
  const Times& times_;
  const gemm::Problem& problem_;
  double bytes_ = moved_bytes(problem_);
  int units_;
  int blocks_per_unit_;
  TileCensus census_;
  double step_us_ = 0;
  double store_us_ = 0;
};

}  // namespace

Estimate estimate(const Tiling& tiling, const gemm::Problem& problem, const Target& target) {
  const Model model(tiling, problem, target);
  const int given = std::max(problem.split_k, 1);
  if (model.is_empty()) return {.splits = given};
  Estimate best = model.with(given, 1);
  if (problem.split_k != 0) return best;
  const auto consider = [&](int splits, int sharers) {
    const Estimate other = model.with(splits, sharers);
    if (other.microseconds < best.microseconds) best = other;
  };
  for (const int sharers : {2, 3, 4, largest_cluster}) consider(1, sharers);
  for (const double share : {0.34, 1.0, 3.0}) {
    for (const int sharers : {1, 4}) {
      if (const int splits = model.splits_filling(share, sharers); splits > 1) consider(splits, sharers);
    }
  }
  return best;
}

}  // namespace ck::hopper::direct_gemm
