// The constants are microseconds, fitted to an H100 on random problems.
#include "kernels/hopper/fmha_cost.hpp"

#include <algorithm>

#include "kernels/hopper/backward_sharing.hpp"
#include "kernels/hopper/forward_sharing.hpp"
#include "kernels/hopper/staged_bias.hpp"
#include "kernels/portable/fmha_traffic.hpp"

namespace ck::hopper {
namespace {

constexpr portable::Overheads forward_overheads{
    .least_us = 5.9, .packed_us = 5.8, .mask_us = 5.9, .unaligned_us = 3.6, .unaligned_factor = 2.3};
constexpr portable::Overheads backward_overheads{.least_us = 7.1,
                                                 .traffic_factor = 1.28,
                                                 .packed_us = 11.4,
                                                 .mask_us = 3.9,
                                                 .dbias_us = 1.9,
                                                 .us_per_dbias_entry = 8e-6,
                                                 .unaligned_us = 4.2,
                                                 .unaligned_factor = 2.4};

constexpr double general_us = 3;
constexpr double packing_us = 2.6;  // of a bias
constexpr double packing_us_per_entry = 2e-6;

bool gathers_bias(const fmha::Problem& problem, const Tiling& tiling) {
  return bias_route(problem, tiling) == BiasRoute::by_lanes;
}

double forward_cost(const fmha::Problem& problem, const Tiling& tiling, const Target& target) {
  constexpr double gathering_factor = 1.95;
  constexpr double tiles_per_short_sequence = 1.4;
  // MASK is packed, and V is copied.
  constexpr double us_per_mask_entry = 1.5e-6;
  constexpr double masked_traffic_share = 0.67;

  double main_us = choose_forward_shares(problem, tiling, target.compute_units).microseconds;
  if (problem.is_packed()) {
    const double short_tiles =
        tiles_per_short_sequence * TypicalBatch(problem).short_sequences * problem.shape.heads_q;
    const int longest = most_forward_steps(longest_visibility(problem), tiling);
    main_us = std::max(main_us + (short_tiles / target.compute_units * forward_tile_us(tiling, 1)),
                       forward_tile_us(tiling, longest));
  }
  if (gathers_bias(problem, tiling)) main_us *= gathering_factor;
  const double mask_us = problem.has_mask_tensor
                             ? (masked_traffic_share * portable::traffic_microseconds(problem)) +
                                   (us_per_mask_entry * portable::stored_scores(problem, CK_FMHA_MASK))
                             : 0;
  return portable::op_microseconds(problem, main_us, forward_overheads) + mask_us;
}

double backward_cost(const fmha::Problem& problem, const Tiling& tiling, const Target& target) {
  constexpr double step_factor = 1.08;
  constexpr double gathering_factor = 1.5;
  constexpr double tiles_per_short_sequence = 2;
  constexpr double turn_us = 1.8;  // from one tile of keys to the next, in a deterministic run
  // The sums of dQ are cleared, added to and read.
  constexpr double sums_us = 2.7;
  constexpr double us_per_sum = 4.6e-6;

  const fmha::Shape& shape = problem.shape;
  const int blocks = in_clusters(target, tiling).compute_units;
  auto [sharers, steps] = choose_backward_sharing(problem, tiling, blocks);
  const fmha::Visibility longest = longest_visibility(problem);
  if (problem.is_packed()) {
    const double short_tiles =
        tiles_per_short_sequence * TypicalBatch(problem).short_sequences * shape.heads_k;
    steps = std::max(
        steps + (short_tiles / blocks * (shape.group_size() + (sharers * steps_around_tile(sharers)))),
        (most_backward_steps(shape, longest, tiling) / sharers) + steps_around_tile(sharers));
  }
  double main_us =
      steps * step_factor * tiling.step_us * (gathers_bias(problem, tiling) ? gathering_factor : 1);
  const int key_tiles = ceil_div(longest.keys, tiling.keys);
  if (problem.spec.algorithm.is_deterministic)
    main_us = std::max(main_us, turn_us * std::min(key_tiles, blocks));
  const auto sums = static_cast<double>(problem.tensors[CK_FMHA_Q].desc.element_count());
  return portable::op_microseconds(problem, main_us, backward_overheads) +
         (key_tiles > 1 || !can_write_dq(tiling) ? sums_us + (us_per_sum * sums) : 0);
}

}  // namespace

double attention_cost(const fmha::Problem& problem, const Tiling& tiling, const Target& target) {
  const auto cost_of = problem.pass == fmha::Pass::forward ? forward_cost : backward_cost;
  const bool packs_bias = bias_route(problem, tiling) == BiasRoute::packed;
  return cost_of(problem, tiling, target) + (tiling.scores == Scores::general ? general_us : 0) +
         (packs_bias ? packing_us + (packing_us_per_entry * portable::stored_scores(problem, CK_FMHA_BIAS))
                     : 0);
}

}  // namespace ck::hopper
