#include "kernels/cpu/fmha_score_gradients.hpp"

#include "kernels/cpu/row_io.hpp"
#include "kernels/cpu/score_features.hpp"

namespace ck::cpu {

ScoreGradients::ScoreGradients(const Job& job, int most_queries, int most_keys, Scratch& scratch)
    : job_(job),
      keys_(most_keys, job.shape.hdim_q, most_queries, scratch),
      values_(most_keys, job.shape.hdim_v, most_queries, scratch),
      q_(scratch.take_matrix(most_queries, job.shape.hdim_q)),
      d_o_(scratch.take_matrix(most_queries, job.shape.hdim_v)),
      ds_(scratch.take_matrix(most_queries, most_keys)),
      summaries_(scratch.take<RowSummary>(most_queries)),
      scorer_(job, most_queries, most_keys, scratch) {}

void ScoreGradients::load(const TokenRows& keys) {
  keys_.load(job_.k, job_.dtype, keys);
  values_.load(job_.v, job_.dtype, keys);
}

ScoreGradients::Strip ScoreGradients::differentiate(const TokenRows& queries) {
  const Tile tile{queries, keys_.seen_by(queries, job_.visibility)};
  const Matrix q = q_.row_slice(0, queries.size());
  const Matrix d_o = d_o_.row_slice(0, queries.size());
  load_rows(job_.q, job_.dtype, queries, q);
  load_rows(job_.d_o, job_.dtype, queries, d_o);
  for (const auto [index, position, head] : queries) {
    const float lse = job_.lse.at(queries.batch, head, position);
    summaries_[index] = {fmha::reference_from_lse(lse),
                         fmha::usable_row_dot(lse, job_.d.at(queries.batch, head, position))};
  }

  const Matrix p = scorer_.scores(tile, q, keys_);
  const Matrix ds = ds_.corner(p.rows, p.columns);
  values_.dot(d_o, tile.keys, 1, ds);
  if (job_.features.dropout.is_on) {
    const Matrix factors = scorer_.dropout_factors(tile);
    multiply_elements(factors, ds);
    differentiate_softmax(p, summaries_, ds);
    multiply_elements(factors, p);
  } else {
    differentiate_softmax(p, summaries_, ds);
  }
  return {tile.keys, q, d_o, p, ds};
}

}  // namespace ck::cpu
