// The backward pass's arithmetic between the products, with every feature.
#pragma once

#include "kernels/hopper/score_features.cuh"
#include "ops/fmha/softmax.hpp"
#include "tile/warp_group/column_values.cuh"

namespace ck::hopper {

// Where a warp's transposed tile lies, and what belongs to it.
struct GradientTile {
  ScoreOrigin at;
  bool is_masked;
  tile::LaneMask visible;
  uint32_t references;  // lane addresses, for ColumnValues
  uint32_t row_dots;

  [[nodiscard]] CK_DEVICE GradientTile from(int column) const {
    const uint32_t bytes = column * sizeof(float);
    return {
        {at.row, at.column + column}, is_masked, visible.from(column), references + bytes, row_dots + bytes};
  }
};

// Turns the products in `p` into P as dV takes it, but for dropout's scale, and `dp` into dS.
// `add_tiled_bias` is called on the scores.
template <class Features, int Columns, class AddTiledBias>
CK_DEVICE void differentiate(const Features& features, float scale_log2, const GradientTile& part,
                             tile::Accumulator<Columns>& p, tile::Accumulator<Columns>& dp,
                             AddTiledBias add_tiled_bias) {
  const tile::ColumnValues<Columns> references(part.references);
  tile::Accumulator<Columns> tanh;
  features.to_scores(p, scale_log2, part.at, part.visible,
                     [&](int row, int column, float value) { tanh.at(row, column) = value; });
  add_tiled_bias(p);
  references.for_each([&](int row, int column, float reference) {
    p.at(row, column) = tile::fast_exp2(p.at(row, column) - reference);
  });
  const tile::ColumnValues<Columns> row_dots(part.row_dots);
  // Beside a huge bias, the rounding of LSE alone could make a probability overflow.
  if (features.has_bias())
    p.for_each([](float& value, int /*row*/, int /*column*/) { value = value > 1 ? 1 : value; });
  if (part.is_masked) p.fill_outside(part.visible, 0);

  const auto to_gradient = [&](int row, int column, float row_dot) {
    dp.at(row, column) = fmha::score_gradient(p.at(row, column), dp.at(row, column), row_dot);
  };
  if (features.has_dropout()) {
    tile::Accumulator<Columns> kept = p;
    dp.scale_rows({features.kept_scale(), features.kept_scale()});
    features.template for_each_dropped<Columns>(
        part.at, [&](int row, int column) { kept.at(row, column) = dp.at(row, column) = 0; });
    row_dots.for_each(to_gradient);
    p = kept;
  } else {
    row_dots.for_each(to_gradient);
  }
  features.add_to_dbias(dp, part.at, part.visible);
  if (features.has_cap())
    dp.for_each([&](float& ds, int row, int column) { ds *= fmha::cap_slope(1.0F, tanh.at(row, column)); });
}

}  // namespace ck::hopper
