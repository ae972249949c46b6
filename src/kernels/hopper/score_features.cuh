// The features that act on each score, for the general instances. Each is a branch around a whole tile.
#pragma once

#include "kernels/hopper/feature_arguments.hpp"
#include "tile/arch/sm90_copy.cuh"
#include "tile/arch/sm90_global.cuh"
#include "tile/warp_group/register_tile.cuh"

namespace ck::hopper {

// Where the copy engine finds a tile of the bias.
CK_DEVICE tile::BoxOrigin bias_origin(const FeatureArguments& args, int batch, int head, int query, int key) {
  const fmha::ScoreTensor& bias = args.given.bias;
  return {key, query, bias.head_stride == 0 ? 0 : head, bias.batch_stride == 0 ? 0 : batch};
}

template <class Element, int Columns>
CK_DEVICE void add_bias_tile(tile::Accumulator<Columns>& scores,
                             const tile::Operand<Element, Columns>& bias) {
  static_for<Columns / 4>([&](int pair) {
    const float2 both = tile::unpack<Element>(bias.registers[pair]);
    scores.registers[2 * pair] += fmha::bias_score(both.x);
    scores.registers[(2 * pair) + 1] += fmha::bias_score(both.y);
  });
}

// Where a warp's tile of scores starts.
struct ScoreOrigin {
  int row;
  int column;
};

// Rows are queries and columns are keys, or the other way round where `IsTransposed`.
// Where `IsBiased`, the kernel brings the bias in tiles.
template <class Element, bool IsTransposed, bool IsBiased>
class ScoreFeatures {
 public:
  CK_DEVICE explicit ScoreFeatures(const FeatureArguments& args) : args_(args) {}

  CK_DEVICE void enter_head(int batch, int head) {
    batch_ = batch;
    head_ = head;
    if (!IsBiased && given().slopes.data != nullptr) slope_log2_ = given().slopes[head] * fmha::log2_e;
    if (has_dropout()) dropout_ = given().dropout.of_head(batch, head);
  }

  [[nodiscard]] CK_DEVICE bool has_cap() const { return given().cap.is_on(); }
  [[nodiscard]] CK_DEVICE bool has_bias() const { return IsBiased || given().bias.data != nullptr; }
  [[nodiscard]] CK_DEVICE bool has_dropout() const { return given().dropout.is_on; }

  [[nodiscard]] CK_DEVICE float kept_scale() const { return given().dropout.kept_scale; }

  // Whether every tile needs to know which of its scores are visible.
  [[nodiscard]] CK_DEVICE bool reads_tensors() const {
    return (has_bias() && !IsBiased) || args_.mask.words != nullptr;
  }

  // Takes from `visible` what MASK hides.
  CK_DEVICE void apply_mask(tile::LaneMask& visible, ScoreOrigin at) const {
    if (args_.mask.words == nullptr) return;
    constexpr int tile_columns = PackedMask::columns_per_tile;
    static_for<tile::rows_per_lane>([&](int row) {
      // A row or a tile past the end has nothing visible.
      if (visible.rows[row] == 0) return;
      const uint32_t* words =
          args_.mask.row(batch_, head_, at.column / tile_columns, at.row + tile::row_in_warp(row));
      visible.rows[row] &=
          words[tile::lane_index() % tile::lanes_per_row] >> (at.column % tile_columns / tile::lanes_per_row);
    });
  }

  // Turns products q . k into scores. With a cap, calls note_tanh(row, column, tanh) for each.
  template <int Columns, class NoteTanh>
  CK_DEVICE void to_scores(tile::Accumulator<Columns>& values, float scale_log2, ScoreOrigin at,
                           tile::LaneMask visible, NoteTanh note_tanh) const {
    if (has_cap()) {
      values.for_each([&](float& value, int row, int column) {
        const float tanh = tile::fast_tanh(value * given().cap.inner);
        note_tanh(row, column, tanh);
        value = tanh * given().cap.outer;
      });
    } else {
      values.scale_rows({scale_log2, scale_log2});
    }
    if constexpr (!IsBiased) {
      if (given().slopes.data != nullptr) add_alibi(values, at);
      if (has_bias() && given().bias_is_fp32) add_bias<float>(values, at, visible);
      if (has_bias() && !given().bias_is_fp32) add_bias<Element>(values, at, visible);
    }
  }

  // Calls f(row, column) for each score that dropout drops.
  template <int Columns, class Function>
  CK_DEVICE void for_each_dropped(ScoreOrigin at, Function f) const {
    const auto word = [&](bool is_query, int position) {
      return is_query ? dropout_.query_word(position) : dropout_.key_word(position);
    };
    const uint32_t row_words[] = {word(!IsTransposed, at.row + tile::row_in_warp(0)),
                                  word(!IsTransposed, at.row + tile::row_in_warp(1))};
    // Each lane works out one column's word for the whole warp.
    static_for<Columns / tile::warp_size>([&](int run) {
      const uint32_t own_word = word(IsTransposed, at.column + (run * tile::warp_size) + tile::lane_index());
      static_for<tile::warp_size / tile::lanes_per_row>([&](int column) {
        const uint32_t column_word = tile::from_lane(own_word, tile::column_in_warp(column));
        static_for<tile::rows_per_lane>([&](int row) {
          if (!fmha::is_kept(row_words[row], column_word, given().dropout.threshold))
            f(row, (8 * run) + column);
        });
      });
    });
  }

  template <int Columns>
  CK_DEVICE void add_to_dbias(tile::Accumulator<Columns>& gradients, ScoreOrigin at,
                              tile::LaneMask visible) const {
    if (args_.dbias_sums.data == nullptr) return;
    for_each_element<float>(gradients, args_.dbias_sums, at,
                            [&](float gradient, float* sum, int row, int column) {
                              tile::add_float_if(visible.has(row, column), sum, gradient);
                            });
  }

 private:
  [[nodiscard]] CK_DEVICE const fmha::Features& given() const { return args_.given; }

  // How far a lane's `column`th column lies from its first.
  CK_DEVICE static constexpr int past_first(int column) { return (8 * (column / 2)) + (column % 2); }

  template <int Columns>
  CK_DEVICE void add_alibi(tile::Accumulator<Columns>& scores, ScoreOrigin at) const {
    const int diagonal = IsTransposed ? -args_.diagonal_offset : args_.diagonal_offset;
    const int first = at.row + tile::row_in_warp(0) + diagonal - (at.column + tile::column_in_warp(0));
    scores.for_each([&, from_first = static_cast<float>(first)](float& score, int row, int column) {
      score = fmha::alibi_score(score, slope_log2_,
                                fabsf(from_first + static_cast<float>((8 * row) - past_first(column))));
    });
  }

  template <class Bias, int Columns>
  CK_DEVICE void add_bias(tile::Accumulator<Columns>& scores, ScoreOrigin at, tile::LaneMask visible) const {
    for_each_element<Bias>(
        scores, given().bias, at, [&](float& score, const Bias* bias, int row, int column) {
          score += fmha::bias_score(tile::load_as_float_if(visible.has(row, column), bias));
        });
  }

  // Calls f(value, the address of its element in `tensor`, row, column).
  template <class Stored, int Columns, class Function>
  CK_DEVICE void for_each_element(tile::Accumulator<Columns>& values, const fmha::ScoreTensor& tensor,
                                  ScoreOrigin at, Function f) const {
    const int64_t row_stride = IsTransposed ? tensor.key_stride : tensor.query_stride;
    const int64_t column_stride = IsTransposed ? tensor.query_stride : tensor.key_stride;
    Stored* pair = static_cast<Stored*>(tensor.data) + tensor.index(batch_, head_, 0, 0) +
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
  int batch_ = 0;
  int head_ = 0;
  float slope_log2_ = 0;
  fmha::HeadDropout dropout_;
};

}  // namespace ck::hopper
