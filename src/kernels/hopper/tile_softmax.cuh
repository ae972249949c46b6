#pragma once

#include <limits>

#include "ops/fmha/softmax.hpp"
#include "tile/warp_group/register_tile.cuh"

namespace ck::hopper {

// The online softmax of a lane's two rows. A row's reference moves only when a score passes it by much,
// so most tiles need neither a maximum across lanes nor a rescaling of the output.
class TileSoftmax {
 public:
  struct Correction {
    bool is_needed = false;                       // the same in the whole warp
    float factors[tile::rows_per_lane] = {1, 1};  // for the output so far
    float pending_scale = 1;                      // what the tile's values still lack
  };

  // Moves the references as far as a tile of products q . k needs. `to_scores` scales and masks the tile
  // in place. It may be skipped where `is_plain` says that it would only multiply by `scale`.
  template <int Keys, class ToScores>
  CK_DEVICE Correction cover(tile::Accumulator<Keys>& values, float scale, bool is_plain,
                             ToScores to_scores) {
    if (is_plain && !tile::any_lane(reaches_limit(values))) return {.pending_scale = scale};
    to_scores();
    return raise_references(values, scale);
  }

  // Turns a covered tile into weights.
  template <int Keys>
  CK_DEVICE void exponentiate(tile::Accumulator<Keys>& values, const Correction& correction) {
    // Summed apart, since single weights would stop counting beside a total of 2^24.
    float sums[tile::rows_per_lane] = {};
    values.for_each([&](float& value, int row, int column) {
      value = tile::fast_exp2(fmaf(value, correction.pending_scale, -rows_[row].reference));
      sums[row] = column == 0 ? value : sums[row] + value;
    });
    static_for<tile::rows_per_lane>([&](int row) { rows_[row].total_weight += sums[row]; });
  }

  // With the weights of the row's other lanes added in.
  [[nodiscard]] CK_DEVICE fmha::OnlineSoftmax whole_row(int row) const {
    return {rows_[row].reference, tile::sum_lanes<tile::lanes_per_row>(rows_[row].total_weight)};
  }

 private:
  static constexpr int always_reached = std::numeric_limits<int>::min();

  // Against a limit that is not negative, floats compare like their bits, and Hopper takes the maximum of
  // three integers in one instruction.
  template <int Keys>
  CK_DEVICE bool reaches_limit(tile::Accumulator<Keys>& products) const {
    int peaks[tile::rows_per_lane] = {always_reached, always_reached};
    static_for<Keys / 8, tile::rows_per_lane>([&](int pair, int row) {
      peaks[row] = tile::max_of_three(peaks[row], tile::bits_of(products.at(row, 2 * pair)),
                                      tile::bits_of(products.at(row, (2 * pair) + 1)));
    });
    return peaks[0] >= limits_[0] || peaks[1] >= limits_[1];
  }

  template <int Keys>
  CK_DEVICE Correction raise_references(tile::Accumulator<Keys>& scores, float scale) {
    float peaks[tile::rows_per_lane] = {fmha::hidden_score, fmha::hidden_score};
    scores.for_each([&](float score, int row, int /*column*/) { peaks[row] = fmaxf(peaks[row], score); });
    Correction correction{.is_needed = true};
    static_for<tile::rows_per_lane>([&](int row) {
      const float peak = tile::max_lanes<tile::lanes_per_row>(peaks[row]);
      correction.factors[row] = rows_[row].raise_to(peak, tile::fast_exp2);
      // Rounded down, since one rounding step of a huge reference is more than the headroom.
      const float limit = (rows_[row].reference + fmha::softmax_headroom) / scale * 0.99999F;
      limits_[row] = scale > 0 && limit > 0 ? tile::bits_of(limit) : always_reached;
    });
    return correction;
  }

  fmha::OnlineSoftmax rows_[tile::rows_per_lane];
  // The bits of the product q . k from which the reference must move.
  int limits_[tile::rows_per_lane] = {always_reached, always_reached};
};

}  // namespace ck::hopper
