#pragma once

#include <array>
#include <bit>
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
  };

  // Whether no score passes a reference by much, where `values` times the factor given with the tile before
  // are the scores. It is never so for the first tile.
  template <int Keys>
  CK_DEVICE bool covers(tile::Accumulator<Keys>& values) const {
    const auto [first, second] = peak_bits(values);
    return !tile::any_lane(first >= limits_[0] || second >= limits_[1]);
  }

  // The same where `values` times `factor` are only upper bounds of the scores, and this lane has no
  // objection.
  template <int Keys>
  CK_DEVICE bool covers(tile::Accumulator<Keys>& values, float factor, float highest, bool agrees) const {
    const auto bits = peak_bits(values);
    static_for<tile::rows_per_lane>([&](int row) {
      const auto peak = std::bit_cast<float>(std::max(bits[row], 0));
      agrees &= peak <= highest && peak * factor < rows_[row].reference + fmha::softmax_headroom;
    });
    return !tile::any_lane(!agrees || factor <= 0);
  }

  // Moves the references up to a tile of scores. `factor` is for the next call of covers().
  template <int Keys>
  CK_DEVICE Correction raise_to(tile::Accumulator<Keys>& scores, float factor) {
    float peaks[tile::rows_per_lane] = {fmha::hidden_score, fmha::hidden_score};
    scores.for_each([&](float score, int row, int /*column*/) { peaks[row] = fmaxf(peaks[row], score); });
    Correction correction{.is_needed = true};
    static_for<tile::rows_per_lane>([&](int row) {
      const float peak = tile::max_lanes<tile::lanes_per_row>(peaks[row]);
      correction.factors[row] = rows_[row].raise_to(peak, tile::fast_exp2);
      // Rounded down, since one rounding step of a huge reference is more than the headroom.
      const float limit = (rows_[row].reference + fmha::softmax_headroom) / factor * 0.99999F;
      limits_[row] = factor > 0 && limit > 0 ? tile::bits_of(limit) : always_reached;
    });
    return correction;
  }

  // Turns a covered tile into weights. exponent(value, row, column, reference) is a score less the reference.
  template <int Keys, class Exponent>
  CK_DEVICE void exponentiate(tile::Accumulator<Keys>& values, Exponent exponent) {
    // Summed apart, since single weights would stop counting beside a total of 2^24.
    float sums[tile::rows_per_lane] = {};
    values.for_each([&](float& value, int row, int column) {
      value = tile::fast_exp2(exponent(value, row, column, rows_[row].reference));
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
  CK_DEVICE static std::array<int, tile::rows_per_lane> peak_bits(tile::Accumulator<Keys>& values) {
    std::array peaks{int{always_reached}, int{always_reached}};
    static_for<Keys / 8, tile::rows_per_lane>([&](int pair, int row) {
      peaks[row] = tile::max_of_three(peaks[row], tile::bits_of(values.at(row, 2 * pair)),
                                      tile::bits_of(values.at(row, (2 * pair) + 1)));
    });
    return peaks;
  }

  fmha::OnlineSoftmax rows_[tile::rows_per_lane];
  // The bits of the value from which the reference must move.
  int limits_[tile::rows_per_lane] = {always_reached, always_reached};
};

// Whether the pairs of values that is_chosen(row, column) names all lie above a negative `lowest`. Read as
// unsigned integers, the lowest floats are the largest.
template <int Keys, class IsChosen>
CK_DEVICE bool stays_above(tile::Accumulator<Keys>& values, float lowest, IsChosen is_chosen) {
  uint32_t peaks[tile::rows_per_lane] = {};
  static_for<Keys / 8, tile::rows_per_lane>([&](int pair, int row) {
    if (!is_chosen(row, 2 * pair)) return;
    peaks[row] = tile::max_of_three(peaks[row], std::bit_cast<uint32_t>(values.at(row, 2 * pair)),
                                    std::bit_cast<uint32_t>(values.at(row, (2 * pair) + 1)));
  });
  return std::max(peaks[0], peaks[1]) < std::bit_cast<uint32_t>(lowest);
}

}  // namespace ck::hopper
