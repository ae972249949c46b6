#include "kernels/hopper/backward_rules.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/hopper/backward_sharing.hpp"
#include "kernels/hopper/feature_passes.hpp"
#include "kernels/hopper/typical_batch.hpp"

namespace ck::hopper {
namespace {

OrderRules order_rules(const fmha::Problem& problem, const Tiling& tiling, int blocks_per_tile,
                       const Target& target) {
  const TypicalBatch typical(problem);
  const fmha::Shape& shape = typical.shape;
  const fmha::Visibility& visibility = typical.visibility;
  const double tiles = key_tiles(shape, tiling) * blocks_per_tile;
  // Heads that run side by side and out of step push each other's sums out of the L2 cache. That costs more
  // than an uneven end, so only one round of tiles goes longest first, unless all of them can.
  // That is even more so for blocks that take turns, which can't walk toward each other, and for packed
  // sequences, each of which has its own last heads.
  const bool is_deterministic = problem.spec.algorithm.is_deterministic;
  const int wanted = tiles_to_even_out(problem, target);
  const int affordable = target.compute_units / (is_deterministic || problem.is_packed() ? 2 : 1);
  OrderRules rules{.abreast = heads_sharing_bias(problem),
                   .last_tiles = tiles <= wanted ? wanted : std::min(wanted, affordable)};
  if (!is_deterministic || tiles == 0) return rules;
  // A turn takes this long to pass. A tile of keys must reach its queries that much after the one before it,
  // or it will wait, and heads that go abreast see to that.
  constexpr double steps_per_turn = 1.7;
  const double starts_per_step =
      target.compute_units / std::max(visible_steps(shape, visibility, tiling), 1.0);
  const auto starts_in = [&](double steps) { return static_cast<int>(std::lround(steps * starts_per_step)); };
  // Where later keys start at later queries, they have a lead if they go first. After a long lead, or among
  // many heads, the next tile would no longer find those queries in the L2 cache.
  constexpr int longest_lead = 2;
  constexpr int most_abreast = 12;
  const int64_t lead = int64_t{shape.group_size()} * tiling.keys / tiling.queries;
  rules.shortest_first = visibility.highest < shape.seqlen_k / 2 && tiles > wanted && lead <= longest_lead;
  if (rules.shortest_first) {
    rules.abreast = std::max(rules.abreast,
                             std::min(starts_in(steps_per_turn - static_cast<double>(lead)), most_abreast));
    rules.last_tiles =
        std::min(std::max(starts_in(steps_per_turn), 1) * ceil_div(shape.seqlen_k, tiling.keys), wanted);
  } else {
    rules.abreast = std::max(rules.abreast, starts_in(steps_per_turn));
  }
  return rules;
}

bool gains_by_chores(const fmha::Problem& problem, const Tiling& tiling, int blocks_per_tile,
                     const Target& target) {
  const TypicalBatch typical(problem);
  const fmha::Shape& shape = typical.shape;
  const fmha::Visibility& visibility = typical.visibility;
  // Where a query meets few keys, the L2 cache limits the backward kernel, and chores would only add to that.
  const bool spares_the_cache = visibility.visible_pairs() > 6.0 * tiling.hdim_v * shape.seqlen_q;
  // News of a chore takes about three steps to reach the block that waits for it.
  const bool outlasts_news = visible_steps(shape, visibility, tiling) > 3.0 * blocks_per_tile;
  // The first and last rounds leave their rows to other launches anyway.
  const bool has_rounds = key_tiles(shape, tiling) * blocks_per_tile > 2.0 * target.compute_units;
  return problem.pass == fmha::Pass::backward && can_do_chores(tiling) && spares_the_cache && outlasts_news &&
         has_rounds;
}

}  // namespace

TicketRules backward_rules(const fmha::Problem& problem, const Tiling& tiling, const Target& target) {
  const int blocks_per_tile = choose_backward_sharing(problem, tiling, target.compute_units).blocks_per_tile;
  const bool has_chores = gains_by_chores(problem, tiling, blocks_per_tile, target);
  return {.are_for_keys = true,
          .heads = problem.shape.heads_k,
          .tile_length = tiling.keys,
          .blocks_per_tile = blocks_per_tile,
          .order = order_rules(problem, tiling, blocks_per_tile, target),
          .blocks_with_chores = has_chores ? target.compute_units : 0};
}

}  // namespace ck::hopper
