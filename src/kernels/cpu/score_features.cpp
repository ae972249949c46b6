// The shared formulas take floats here, in loops that the compiler vectorises for each target.
#include "kernels/cpu/score_features.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "ops/fmha/softmax.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/score_features.cpp"
#include <hwy/foreach_target.h>  // NOLINT(misc-header-include-cycle): it compiles this file once per target

// Highway's headers for one target come after that.
#include <hwy/contrib/math/math-inl.h>

#include "kernels/cpu/vector.hpp"

HWY_BEFORE_NAMESPACE();
namespace ck::cpu::HWY_NAMESPACE {
namespace {

// to = combine(from, to), element by element.
template <class Combine>
HWY_INLINE void update(const Matrix from, const Matrix to, Combine combine) {
  const int keys = round_up(to.columns, lanes);
  for (int query = 0; query < to.rows; ++query) {
    const float* source = from.row(query);
    float* row = to.row(query);
#pragma omp simd simdlen(lanes)
    for (int key = 0; key < keys; ++key) row[key] = combine(source[key], row[key]);
  }
}

void cap_scores(fmha::SoftCap cap, const Matrix& tanhs, const Matrix& scores) {
  for (int query = 0; query < scores.rows; ++query) {
    float* tanh_row = tanhs.row(query);
    for (int key = 0; key < scores.columns; key += lanes) {
      const Vector argument = hn::Load(floats, tanh_row + key);
      // Highway's tanh loses NaN.
      const Vector tanh = hn::IfThenElse(hn::IsNaN(argument), argument, hn::Tanh(floats, argument));
      hn::Store(tanh, floats, tanh_row + key);
    }
  }
  update(tanhs, scores, [cap](float tanh, float /*old*/) { return cap.score(tanh); });
}

void differentiate_cap(const Matrix& tanhs, const Matrix& gradients) {
  update(tanhs, gradients, [](float tanh, float gradient) { return gradient * fmha::cap_slope(1.0F, tanh); });
}

void add_bias(const Matrix& bias, const Matrix& scores) {
  update(bias, scores, [](float term, float score) { return score + fmha::bias_score(term); });
}

void multiply_elements(const Matrix& factors, const Matrix& products) {
  update(factors, products, [](float factor, float value) { return factor * value; });
}

void add_alibi(fmha::StridedVector<const float> slopes, int diagonal_offset, const Tile& tile,
               const Matrix& scores) {
  const int keys = round_up(scores.columns, lanes);
  for (const TokenRows::Token query : tile.queries) {
    const float slope = slopes[query.head] * fmha::log2_e;
    const int diagonal = query.position + diagonal_offset - tile.keys.range.begin;
    float* row = scores.row(query.index);
#pragma omp simd simdlen(lanes)
    for (int key = 0; key < keys; ++key) {
      row[key] = fmha::alibi_score(row[key], slope, static_cast<float>(std::abs(diagonal - key)));
    }
  }
}

void hide_masked(const fmha::ScoreTensor& mask, const Tile& tile, const Matrix& scores) {
  const hn::Rebind<uint8_t, Floats> bytes;
  const hn::Rebind<int32_t, Floats> words;
  const int adjacent = mask.key_stride == 1 ? scores.columns / lanes * lanes : 0;
  for (const auto [index, position, head] : tile.queries) {
    const uint8_t* shows = static_cast<const uint8_t*>(mask.data) +
                           mask.index(tile.queries.batch, head, position, tile.keys.range.begin);
    float* row = scores.row(index);
    for (int key = 0; key < adjacent; key += lanes) {
      const auto is_hidden = hn::PromoteTo(words, hn::LoadU(bytes, shows + key)) == hn::Zero(words);
      hn::Store(hn::IfThenElse(hn::RebindMask(floats, is_hidden), hn::Set(floats, fmha::hidden_score),
                               hn::Load(floats, row + key)),
                floats, row + key);
    }
    for (int key = adjacent; key < scores.columns; ++key) {
      if (shows[key * mask.key_stride] == 0) row[key] = fmha::hidden_score;
    }
  }
}

// Head by head, since the rows of one head share the keys' words.
void draw_dropout(const fmha::Dropout& dropout, const Tile& tile, const Matrix& factors) {
  constexpr int words_at_once = 256;
  const uint32_t threshold = dropout.threshold;
  const float kept_scale = dropout.kept_scale;
  const int heads = tile.queries.heads;
  for (const TokenRows::Token first : tile.queries.block(0, heads)) {
    const fmha::HeadDropout words = dropout.of_head(tile.queries.batch, first.head);
    for (int column = 0; column < factors.columns; column += words_at_once) {
      const int keys = std::min(round_up(factors.columns - column, lanes), words_at_once);
      const int first_key = tile.keys.range.begin + column;
      uint32_t key_words[words_at_once];
#pragma omp simd simdlen(lanes)
      for (int key = 0; key < keys; ++key) key_words[key] = words.key_word(first_key + key);

      for (int index = first.index, position = first.position; index < factors.rows; index += heads) {
        const uint32_t query_word = words.query_word(position++);
        float* row = factors.row(index) + column;
#pragma omp simd simdlen(lanes)
        for (int key = 0; key < keys; ++key) {
          row[key] = fmha::is_kept(query_word, key_words[key], threshold) ? kept_scale : 0;
        }
      }
    }
  }
}

}  // namespace
}  // namespace ck::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ck::cpu {

HWY_EXPORT(cap_scores);
HWY_EXPORT(differentiate_cap);
HWY_EXPORT(add_bias);
HWY_EXPORT(add_alibi);
HWY_EXPORT(hide_masked);
HWY_EXPORT(draw_dropout);
HWY_EXPORT(multiply_elements);

void cap_scores(fmha::SoftCap cap, const Matrix& tanhs, const Matrix& scores) {
  HWY_DYNAMIC_DISPATCH(cap_scores)(cap, tanhs, scores);
}

void differentiate_cap(const Matrix& tanhs, const Matrix& gradients) {
  HWY_DYNAMIC_DISPATCH(differentiate_cap)(tanhs, gradients);
}

void add_bias(const Matrix& bias, const Matrix& scores) { HWY_DYNAMIC_DISPATCH(add_bias)(bias, scores); }

void add_alibi(fmha::StridedVector<const float> slopes, int diagonal_offset, const Tile& tile,
               const Matrix& scores) {
  HWY_DYNAMIC_DISPATCH(add_alibi)(slopes, diagonal_offset, tile, scores);
}

void hide_masked(const fmha::ScoreTensor& mask, const Tile& tile, const Matrix& scores) {
  HWY_DYNAMIC_DISPATCH(hide_masked)(mask, tile, scores);
}

void draw_dropout(const fmha::Dropout& dropout, const Tile& tile, const Matrix& factors) {
  HWY_DYNAMIC_DISPATCH(draw_dropout)(dropout, tile, factors);
}

void multiply_elements(const Matrix& factors, const Matrix& products) {
  HWY_DYNAMIC_DISPATCH(multiply_elements)(factors, products);
}

}  // namespace ck::cpu
#endif
