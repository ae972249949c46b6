#pragma once

#include "ops/fmha/softmax.hpp"
#include "tile/wave/register_tile.hpp"

namespace ck::portable {

struct FastExp2 {
  CK_DEVICE float operator()(float power) const { return tile::fast_exp2(power); }
};

// The online softmax of a wave's queries. A reference moves only when a score passes it by much, so most
// tiles need neither a maximum across lanes nor a rescaling of the output.
template <int Rows, int Keys, int Channels>
class WaveSoftmax {
 public:
  using Weights = wave::Accumulator<Rows, Keys>;
  using Output = wave::Accumulator<Rows, Channels>;

  // Turns products q . k into weights, and keeps `output` in step with them.
  template <class Scores>
  CK_DEVICE void weigh(Weights& values, const Scores& scores, int first_key, Output& output) {
    float factor = scores.scale();
    if (!scores.are_plain(first_key) || factor <= 0 || tile::any_lane(would_outgrow(values, factor))) {
      scores.apply(values, first_key);
      raise_references(values, output);
      factor = 1;
    }
    values.for_each([&](int slot, int /*key*/, float& value) {
      value = tile::fast_exp2(fmaf(value, factor, -rows_[slot].reference));
      rows_[slot].total_weight += value;
    });
  }

  // Multiplies each row of `output` by factor_of(slot, the softmax of the whole row).
  template <class FactorOf>
  CK_DEVICE void finish(Output& output, FactorOf factor_of) {
    PerRow factors;
    static_for<slots>([&](int slot) {
      fmha::OnlineSoftmax& row = rows_[slot];
      row.total_weight = tile::reduce_row(row.total_weight, [](float a, float b) { return a + b; });
      factors[slot] = factor_of(slot, row);
    });
    scale_rows(output, factors);
  }

 private:
  static constexpr int slots = Weights::rows_per_lane;
  using PerRow = std::array<float, slots>;

  CK_DEVICE static PerRow lane_peaks(Weights& values) {
    PerRow peaks;
    static_for<slots>([&](int slot) { peaks[slot] = fmha::hidden_score; });
    values.for_each([&](int slot, int /*key*/, float value) { peaks[slot] = fmaxf(peaks[slot], value); });
    return peaks;
  }

  CK_DEVICE static void scale_rows(Output& output, const PerRow& factors) {
    output.for_each([&](int slot, int /*channel*/, float& value) { value *= factors[slot]; });
  }

  CK_DEVICE bool would_outgrow(Weights& products, float scale) const {
    const PerRow peaks = lane_peaks(products);
    float excess = 0;
    static_for<slots>(
        [&](int slot) { excess = fmaxf(excess, fmaf(peaks[slot], scale, -rows_[slot].reference)); });
    return excess > fmha::softmax_headroom;
  }

  CK_DEVICE void raise_references(Weights& scores, Output& output) {
    const PerRow peaks = lane_peaks(scores);
    PerRow corrections;
    static_for<slots>([&](int slot) {
      const float peak = tile::reduce_row(peaks[slot], [](float a, float b) { return fmaxf(a, b); });
      corrections[slot] = rows_[slot].raise_to(peak, FastExp2{});
    });
    scale_rows(output, corrections);
  }

  fmha::OnlineSoftmax rows_[slots];
};

}  // namespace ck::portable
