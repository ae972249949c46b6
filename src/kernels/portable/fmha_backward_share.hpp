// Which part of each tile one wave of the backward kernel works on.
#pragma once

#include <limits>

#include "kernels/portable/fmha_block.hpp"

namespace ck::portable {

// How many waves lie along the channels of dQ, so that each one's share is as square as it can be.
constexpr int dq_channel_groups(const Tiling& tiling) {
  int best = 0;
  int shortest = std::numeric_limits<int>::max();
  for (int groups = 1; groups <= tiling.waves; groups *= 2) {
    const int channels = tiling.dims.q / groups;
    const int queries = tiling.queries * groups / tiling.waves;
    if (channels % tile::fragment_size != 0 || queries % tile::fragment_size != 0) continue;
    if (channels + queries <= shortest) best = groups;
    shortest = std::min(shortest, channels + queries);
  }
  return best;
}

template <Job Of, int Instance>
class BackwardShare {
  static constexpr Tiling tiling = family.tilings(Of)[Instance];
  static constexpr int dq_groups = dq_channel_groups(tiling);
  static constexpr int dq_width = tiling.dims.q / dq_groups;
  static constexpr int dq_height = tiling.queries * dq_groups / tiling.waves;

 public:
  static constexpr int rows = tiling.keys * tiling.channel_splits / tiling.waves;
  static constexpr int score_queries = tiling.queries / tiling.query_splits;

  [[nodiscard]] CK_DEVICE int first_key() const { return digit(tiling.channel_splits, tiling.waves) * rows; }
  [[nodiscard]] CK_DEVICE int first_query() const { return digit(1, tiling.query_splits) * score_queries; }

  // Whether no wave before this one computes the same scores.
  [[nodiscard]] CK_DEVICE bool has_scores_first() const {
    return digit(tiling.query_splits, tiling.channel_splits) == 0;
  }

  // Where two waves share a matrix unit, one works out addresses while the other multiplies.
  [[nodiscard]] CK_DEVICE bool loads_early() const {
    return tiling.query_splits == 1 || digit(tiling.waves / 2, tiling.waves) == 0;
  }

  // Of a tile with a row for each key.
  template <class Tile>
  [[nodiscard]] CK_DEVICE auto keys(const Tile& whole) const {
    return whole.template rows_from<rows>(first_key());
  }

  // Of Q or dO: the rows whose scores this wave computes.
  template <class Tile>
  [[nodiscard]] CK_DEVICE auto queries(const Tile& whole) const {
    return whole.template rows_from<score_queries>(first_query());
  }

  // Of P or dS: what this wave computes.
  template <class Tile>
  [[nodiscard]] CK_DEVICE auto scores(const Tile& whole) const {
    return keys(whole).template columns_from<score_queries>(first_query());
  }

  // The columns for which this wave sums dK or dV.
  template <class Tile>
  [[nodiscard]] CK_DEVICE auto channels(const Tile& whole) const {
    constexpr int count = Tile::columns / tiling.channel_splits;
    return whole.template columns_from<count>(digit(1, tiling.channel_splits) * count);
  }

  // The columns of K and of dS whose product is this wave's part of dQ, and the corner where that goes.
  template <class Tile>
  [[nodiscard]] CK_DEVICE auto dq_channels(const Tile& k) const {
    return k.template columns_from<dq_width>(dq_column());
  }

  template <class Tile>
  [[nodiscard]] CK_DEVICE auto dq_queries(const Tile& ds) const {
    return ds.template columns_from<dq_height>(dq_row());
  }

  [[nodiscard]] CK_DEVICE auto dq(const wave::GlobalMatrix<float>& whole) const {
    return whole.from(dq_row(), dq_column());
  }

 private:
  // This wave's number among each `outer` waves, counted in runs of `inner`.
  [[nodiscard]] CK_DEVICE int digit(unsigned inner, unsigned outer) const {
    return static_cast<int>(wave_ % outer / inner);
  }
  [[nodiscard]] CK_DEVICE int dq_row() const { return digit(dq_groups, tiling.waves) * dq_height; }
  [[nodiscard]] CK_DEVICE int dq_column() const { return digit(1, dq_groups) * dq_width; }

  unsigned wave_ = tile::warp_index();
};

}  // namespace ck::portable
