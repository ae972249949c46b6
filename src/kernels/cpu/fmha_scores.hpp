// How both passes form the scores of a strip of queries against a block of keys.
#pragma once

#include "kernels/cpu/fmha_job.hpp"
#include "kernels/cpu/matrix.hpp"
#include "kernels/cpu/scratch.hpp"
#include "kernels/cpu/token_rows.hpp"

namespace ck::cpu {

// A block of keys or values in scratch, ready for dot products with rows of queries.
class KeyBlock {
 public:
  KeyBlock(int most_keys, int channels, int query_rows, Scratch& scratch);

  // Whether so many rows of queries pay for transposing the keys.
  static constexpr bool is_transposed_for(int query_rows) { return query_rows > 8; }

  void load(const fmha::HeadTensor& tensor, DataType dtype, const TokenRows& keys);

  [[nodiscard]] const TokenRows& keys() const { return keys_; }
  [[nodiscard]] Matrix rows(const TokenRows& some_keys) const;

  // The part of the block that these queries see, widened to start on a cache line of the transpose.
  [[nodiscard]] TokenRows seen_by(const TokenRows& queries, const fmha::Visibility& visibility) const;

  // dots = scale * left * rows(some_keys)^T, where the keys come from seen_by.
  void dot(const Matrix& left, const TokenRows& some_keys, float scale, const Matrix& dots) const;

 private:
  TokenRows keys_;
  Matrix rows_;
  Matrix columns_;  // the transpose, where there is one
};

// All that changes a score belongs here, where both passes get it. Each result lasts until the next tile.
class Scorer {
 public:
  Scorer(const Job& job, int most_queries, int most_keys, Scratch& scratch);

  // The scores as the softmax takes them: in units of log2, and hidden_score where a key is not visible.
  [[nodiscard]] Matrix scores(const Tile& tile, const Matrix& queries, const KeyBlock& keys) const;

  // What dropout multiplies the probabilities by. The scores come first.
  [[nodiscard]] Matrix dropout_factors(const Tile& tile) const;

  // Turns the gradients of those scores into the gradients of scale * q.k.
  void differentiate(const Matrix& gradients) const;

 private:
  const Job& job_;
  Matrix scores_;
  Matrix tanhs_;
  Matrix operands_;  // the bias, then dropout's factors
};

}  // namespace ck::cpu
