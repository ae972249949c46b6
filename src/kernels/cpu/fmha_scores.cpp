#include "kernels/cpu/fmha_scores.hpp"

#include <algorithm>

#include "kernels/cpu/matmul.hpp"
#include "kernels/cpu/row_io.hpp"
#include "kernels/cpu/score_features.hpp"
#include "kernels/cpu/transpose.hpp"
#include "ops/fmha/softmax.hpp"

namespace ck::cpu {
namespace {

void hide_unseen(const fmha::Visibility& visibility, const Tile& tile, const Matrix& scores) {
  const Range keys = tile.keys.range;
  if (clamp(visibility.keys_seen_by_all(tile.queries.positions()), keys).size() == keys.size()) return;
  for (const TokenRows::Token query : tile.queries) {
    const Range seen = clamp(visibility.keys_seen_by({query.position, query.position + 1}), keys);
    float* row = scores.row(query.index);
    std::fill(row, row + (seen.begin - keys.begin), fmha::hidden_score);
    std::fill(row + (seen.end - keys.begin), row + keys.size(), fmha::hidden_score);
  }
}

}  // namespace

KeyBlock::KeyBlock(int most_keys, int channels, int query_rows, Scratch& scratch) {
  const bool transposes = is_transposed_for(query_rows);
  rows_ = scratch.take_matrix(transposes ? round_up(most_keys, line_floats) : most_keys, channels);
  if (transposes) columns_ = scratch.take_matrix(round_up(channels, transpose_side), most_keys);
}

void KeyBlock::load(const fmha::HeadTensor& tensor, DataType dtype, const TokenRows& keys) {
  keys_ = keys;
  load_rows(tensor, dtype, keys, rows_);
  if (columns_.rows == 0) return;
  // The padding reaches no result, but a denormal left there would slow its whole vector.
  const int padded = round_up(keys.size(), line_floats);
  rows_.row_slice(keys.size(), padded - keys.size()).clear();
  transpose(rows_.row_slice(0, padded), columns_);
}

Matrix KeyBlock::rows(const TokenRows& some_keys) const { return rows_of(rows_, keys_, some_keys); }

TokenRows KeyBlock::seen_by(const TokenRows& queries, const fmha::Visibility& visibility) const {
  TokenRows seen = keys_.within(visibility.keys_seen_by(queries.positions()));
  seen.range.begin -= (seen.range.begin - keys_.range.begin) % line_floats;
  return seen;
}

void KeyBlock::dot(const Matrix& left, const TokenRows& some_keys, float scale, const Matrix& dots) const {
  if (columns_.rows == 0) {
    multiply_rows(left, rows(some_keys), scale, dots);
    return;
  }
  const Matrix right = columns_.column_slice(some_keys.range.begin - keys_.range.begin, some_keys.size());
  multiply(as_is(left), right.row_slice(0, left.columns), scale, Update::assign, dots);
}

Scorer::Scorer(const Job& job, int most_queries, int most_keys, Scratch& scratch)
    : job_(job),
      scores_(scratch.take_matrix(most_queries, most_keys)),
      tanhs_(scratch.take_matrix(most_queries, most_keys)),
      operands_(scratch.take_matrix(most_queries, most_keys)) {}

Matrix Scorer::scores(const Tile& tile, const Matrix& queries, const KeyBlock& keys) const {
  const fmha::Features& features = job_.features;
  const Matrix scores = scores_.corner(tile.queries.size(), tile.keys.size());
  if (features.cap.is_on()) {
    keys.dot(queries, tile.keys, features.cap.argument(1), tanhs_.corner(scores.rows, scores.columns));
    cap_scores(features.cap, tanhs_, scores);
  } else {
    keys.dot(queries, tile.keys, job_.scale_log2, scores);
  }
  if (features.bias.data != nullptr) {
    const Matrix bias = operands_.corner(scores.rows, scores.columns);
    const DataType dtype = job_.bias_dtype();
    load_rows(from_key(features.bias, dtype, tile.keys.range.begin), dtype, tile.queries, bias);
    add_bias(bias, scores);
  }
  if (features.slopes.data != nullptr) {
    const int offset = fmha::diagonal_offset(features.mask_kind, job_.shape.seqlen_q, job_.shape.seqlen_k);
    add_alibi(features.slopes, offset, tile, scores);
  }
  if (features.mask.data != nullptr) hide_masked(features.mask, tile, scores);
  hide_unseen(job_.visibility, tile, scores);
  return scores;
}

Matrix Scorer::dropout_factors(const Tile& tile) const {
  const Matrix factors = operands_.corner(tile.queries.size(), tile.keys.size());
  draw_dropout(job_.features.dropout, tile, factors);
  return factors;
}

void Scorer::differentiate(const Matrix& gradients) const {
  if (job_.features.cap.is_on()) differentiate_cap(tanhs_, gradients);
}

}  // namespace ck::cpu
