// The features that act on each score. In a general instance each is a branch around a whole tile, and in the
// others the compiler knows which one is on.
#pragma once

#include <numbers>

#include "kernels/hopper/feature_arguments.hpp"
#include "kernels/hopper/fmha_instances.hpp"
#include "kernels/hopper/head.hpp"
#include "tile/arch/sm90_copy.cuh"
#include "tile/arch/sm90_global.cuh"
#include "tile/warp_group/register_tile.cuh"

namespace ck::hopper {

// Whether an instance applies a feature.
CK_DEVICE bool takes(Scores instance, Scores feature, bool is_given) {
  return instance == feature || (instance == Scores::general && is_given);
}

// Where the copy engine finds a tile of the bias.
CK_DEVICE tile::BoxOrigin bias_origin(const FeatureArguments& args, Head head, int query, int key) {
  const fmha::ScoreTensor& bias = args.given.bias;
  return {key, query, bias.head_stride == 0 ? 0 : head.index, bias.batch_stride == 0 ? 0 : head.batch};
}

// Where a warp's tile of scores starts.
struct ScorePlace {
  int row;
  int column;
  tile::LaneMask visible{};  // needed only where the features read tensors

  // For the part of the tile that starts at this column.
  [[nodiscard]] CK_DEVICE ScorePlace from(int first) const {
    return {row, column + first, visible.from(first)};
  }
};

struct MaskWords {
  tile::LaneMask bits;
};

// Rows are queries and columns are keys, or the other way round where `IsTransposed`.
template <class ElementType, Scores Kind, bool IsTransposed>
class ScoreFeatures {
 public:
  using Element = ElementType;

  CK_DEVICE explicit ScoreFeatures(const FeatureArguments& args) : args_(args) {}

  CK_DEVICE void enter_head(Head head, int diagonal_offset) {
    head_ = head;
    diagonal_offset_ = diagonal_offset;
    if (has_alibi()) slope_log2_ = given().slopes[head.index] * fmha::log2_e;
  }

  [[nodiscard]] CK_DEVICE bool has_cap() const { return has(Scores::capped, given().cap.is_on()); }
  [[nodiscard]] CK_DEVICE bool has_alibi() const {
    return has(Scores::alibi, given().slopes.data != nullptr);
  }
  [[nodiscard]] CK_DEVICE bool has_dropout() const { return has(Scores::dropout, given().dropout.is_on); }
  [[nodiscard]] CK_DEVICE bool has_mask() const { return has(Scores::masked, args_.mask.words != nullptr); }
  [[nodiscard]] CK_DEVICE bool has_bias() const { return has(Scores::biased, given().bias.data != nullptr); }
  [[nodiscard]] CK_DEVICE bool has_bias_tiles() const { return has(Scores::biased, args_.has_bias_map); }

  [[nodiscard]] CK_DEVICE float kept_scale() const { return has_dropout() ? given().dropout.kept_scale : 1; }

  // Whether every tile needs to know which of its scores are visible.
  [[nodiscard]] CK_DEVICE bool reads_tensors() const {
    return has_mask() ||
           (Kind == Scores::general && (has_bias() != has_bias_tiles() || args_.dbias_sums.data != nullptr));
  }

  // A lane's words of MASK, which a warp should ask for long before it needs them. Past the end they are any.
  [[nodiscard]] CK_DEVICE MaskWords load_mask(ScorePlace at) const {
    MaskWords words;
    if (!has_mask()) return words;
    const PackedMask& mask = args_.mask;
    const int tile = std::min(at.column / PackedMask::columns_per_tile, mask.tiles - 1);
    static_for<tile::rows_per_lane>([&](int row) {
      const int index = std::min(at.row + tile::row_in_warp(row), mask.rows - 1);
      words.bits.rows[row] = tile::load_word_now(mask.row(head_.batch, head_.index, tile, index) +
                                                 (tile::lane_index() % tile::lanes_per_row));
    });
    return words;
  }

  // `visible`, without what MASK hides.
  [[nodiscard]] CK_DEVICE tile::LaneMask under_mask(tile::LaneMask visible, MaskWords words,
                                                    ScorePlace at) const {
    if (!has_mask()) return visible;
    const tile::LaneMask shown = words.bits.from(at.column % PackedMask::columns_per_tile);
    return {{visible.rows[0] & shown.rows[0], visible.rows[1] & shown.rows[1]}};
  }

  // Applies the features to products q . k, and returns the factor that then makes them scores. With a cap,
  // it also calls note_tanh(values) while they are the tanh.
  template <int Columns, class LoadBiasTile, class NoteTanh>
  CK_DEVICE float apply(tile::Accumulator<Columns>& values, float scale, ScorePlace at,
                        LoadBiasTile load_bias_tile, NoteTanh note_tanh) const {
    if (has_cap()) {
      values.for_each([&](float& value, int /*row*/, int /*column*/) {
        value = tile::fast_tanh(given().cap.argument(value));
      });
      note_tanh(values);
      scale = given().cap.score(1);
    }
    if (has_alibi()) {
      const auto penalty = alibi_penalties(at);
      values.for_each(
          [&](float& value, int row, int column) { value = fmaf(value, scale, penalty(row, column)); });
      return 1;
    }
    if (!has_bias()) return scale;
    // The sum is in natural units, where the lowest finite bias stays finite.
    scale *= std::numbers::ln2_v<float>;
    if (has_bias_tiles()) {
      tile::Accumulator<Columns> bias = widen(load_bias_tile());
      values.for_each(
          [&](float& value, int row, int column) { value = fmaf(value, scale, bias.at(row, column)); });
    } else if (given().bias_is_fp32) {
      add_bias<float>(values, scale, at);
    } else {
      add_bias<Element>(values, scale, at);
    }
    return fmha::log2_e;
  }

  // What ALiBi adds, as a function of a lane's row and column. Its two rows meet the same distances, so the
  // compiler works each out once for both.
  [[nodiscard]] CK_DEVICE auto alibi_penalties(ScorePlace at) const {
    const int diagonal = IsTransposed ? -diagonal_offset_ : diagonal_offset_;
    const int first = at.row + tile::row_in_warp(0) + diagonal - (at.column + tile::column_in_warp(0));
    return [this, from_first = static_cast<float>(first)](int row, int column) {
      return fmha::alibi_score(0.0F, slope_log2_,
                               fabsf(from_first + static_cast<float>((8 * row) - past_first(column))));
    };
  }

  [[nodiscard]] CK_DEVICE bool penalises() const { return slope_log2_ >= 0; }

  // Multiplies by what apply() has returned.
  template <int Columns>
  CK_DEVICE void to_scores(tile::Accumulator<Columns>& values, float factor) const {
    if (has_bias()) {
      values.for_each([](float& value, int /*row*/, int /*column*/) { value = fmha::bias_score(value); });
    } else {
      values.scale_rows({factor, factor});
    }
  }

  template <int Columns>
  CK_DEVICE void add_to_dbias(tile::Accumulator<Columns>& gradients, ScorePlace at) const {
    if (Kind >= Scores::biased && args_.dbias_blocks.data != nullptr) {
      const BlockedSums& sums = args_.dbias_blocks;
      const int key_block = at.row / BlockedSums::block_keys;
      const int first = at.column / BlockedSums::block_queries;
      const int blocks = key_block < sums.key_blocks ? sums.query_blocks - first : 0;
      float* own = sums.block(head_.batch, head_.index, key_block, first) + (4 * tile::lane_index());
      static_for<Columns / BlockedSums::block_queries>([&](int block) {
        tile::add_four_if(block < blocks, own + (block * BlockedSums::block_floats),
                          &gradients.registers[4 * block]);
      });
    } else if (Kind == Scores::general && args_.dbias_sums.data != nullptr) {
      for_each_element<float>(gradients, args_.dbias_sums, at,
                              [&](float gradient, float* sum, int row, int column) {
                                tile::add_float_if(at.visible.has(row, column), sum, gradient);
                              });
    }
  }

 private:
  [[nodiscard]] CK_DEVICE const fmha::Features& given() const { return args_.given; }
  CK_DEVICE static bool has(Scores feature, bool is_given) { return takes(Kind, feature, is_given); }

  // How far a lane's `column`th column lies from its first.
  CK_DEVICE static constexpr int past_first(int column) { return (8 * (column / 2)) + (column % 2); }

  template <class Bias, int Columns>
  CK_DEVICE void add_bias(tile::Accumulator<Columns>& values, float scale, ScorePlace at) const {
    for_each_element<Bias>(
        values, given().bias, at, [&](float& value, const Bias* bias, int row, int column) {
          value = fmaf(value, scale, tile::load_as_float_if(at.visible.has(row, column), bias));
        });
  }

  // Calls f(value, the address of its element in `tensor`, row, column).
  template <class Stored, int Columns, class Function>
  CK_DEVICE void for_each_element(tile::Accumulator<Columns>& values, const fmha::ScoreTensor& tensor,
                                  ScorePlace at, Function f) const {
    const int64_t row_stride = IsTransposed ? tensor.key_stride : tensor.query_stride;
    const int64_t column_stride = IsTransposed ? tensor.query_stride : tensor.key_stride;
    Stored* pair = static_cast<Stored*>(tensor.data) + tensor.index(head_.batch, head_.index, 0, 0) +
                   ((at.row + tile::row_in_warp(0)) * row_stride) +
                   ((at.column + tile::column_in_warp(0)) * column_stride);
    static_for<Columns / 8>([&](int run) {
      static_for<tile::rows_per_lane, 2>([&](int row, int half) {
        f(values.at(row, (2 * run) + half), pair + (8 * row * row_stride) + (half * column_stride), row,
          (2 * run) + half);
      });
      pair += 8 * column_stride;
    });
  }

  const FeatureArguments& args_;
  Head head_;
  int diagonal_offset_ = 0;
  float slope_log2_ = 0;
};

}  // namespace ck::hopper
