#include "kernels/cpu/fmha_query_block.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <span>

#include "kernels/cpu/row_io.hpp"
#include "kernels/cpu/score_features.hpp"
#include "kernels/cpu/softmax.hpp"
#include "ops/fmha/masked_keys.hpp"

namespace ck::cpu {
namespace {

// Keys and values should stay in the second cache, or in the first if each is used only a few times.
int keys_per_step(const fmha::Shape& shape) {
  int keys = shape.hdim_q + shape.hdim_v <= 256 ? 256 : 128;
  if (!KeyBlock::is_transposed_for(query_rows(shape))) keys = 32;
  return std::clamp(shape.seqlen_k, 1, keys);
}

}  // namespace

QueryBlock::QueryBlock(const Job& job, int most_queries, Scratch& scratch)
    : job_(job),
      step_(keys_per_step(job.shape)),
      keys_(step_, job.shape.hdim_q, query_rows(job.shape), scratch),
      values_(scratch.take_matrix(step_, job.shape.hdim_v)),
      queries_(scratch.take_matrix(most_queries, job.shape.hdim_q)),
      sums_(scratch.take_matrix(most_queries, job.shape.hdim_v)),
      softmaxes_(scratch.take<fmha::OnlineSoftmax>(most_queries)),
      scorer_(job, std::min(most_queries, strip_rows), step_, scratch) {}

void QueryBlock::start(const TokenRows& queries) {
  block_ = queries;
  load_rows(job_.q, job_.dtype, block_, queries_);
  sums_.row_slice(0, block_.size()).clear();
  std::uninitialized_fill_n(softmaxes_, block_.size(), fmha::OnlineSoftmax{});
}

TokenRows QueryBlock::seen_keys() const {
  return TokenRows::keys(job_.shape, block_.batch, block_.first_head / block_.heads)
      .within(job_.visibility.keys_seen_by(block_.positions()));
}

void QueryBlock::attend_to(const TokenRows& keys) {
  for (int step = 0; step * step_ < keys.size(); ++step) attend_to_block(keys.block(step, step_));
}

void QueryBlock::attend_to_block(const TokenRows& keys) {
  keys_.load(job_.k, job_.dtype, keys);
  load_rows(job_.v, job_.dtype, keys, values_);
  if (job_.features.mask.data != nullptr) clear_masked_values(keys);
  const TokenRows seeing = block_.at_positions(job_.visibility.queries_seeing(keys.range));
  for (int strip = 0; strip * strip_rows < seeing.size(); ++strip) {
    const TokenRows queries = seeing.block(strip, strip_rows);
    attend({queries, keys_.seen_by(queries, job_.visibility)});
  }
}

void QueryBlock::clear_masked_values(const TokenRows& keys) const {
  for (const TokenRows::Token key : keys) {
    const Matrix value = values_.row_slice(key.index, 1);
    if (!std::isfinite(dot_of(value, value)) && is_masked_for_all(key.position)) value.clear();
  }
}

bool QueryBlock::is_masked_for_all(int key) const {
  const TokenRows seeing = block_.at_positions(job_.visibility.queries_seeing({key, key + 1}));
  return seeing.size() == 0 || fmha::is_masked_for_all(job_.features.mask, block_.batch,
                                                       {block_.first_head, block_.first_head + block_.heads},
                                                       seeing.positions(), key);
}

void QueryBlock::attend(const Tile& tile) {
  const Matrix scores = scorer_.scores(tile, rows_of(queries_, block_, tile.queries), keys_);
  const Matrix sums = rows_of(sums_, block_, tile.queries);
  weigh_scores(scores, softmaxes_ + block_.before(tile.queries).size(), sums);
  if (job_.features.dropout.is_on) multiply_elements(scorer_.dropout_factors(tile), scores);
  multiply(as_is(scores), rows_of(values_, keys_.keys(), tile.keys), 1, Update::add, sums);
}

void QueryBlock::save(float* partial) const {
  for (int query = 0; query < block_.size(); ++query) {
    *partial++ = softmaxes_[query].reference;
    *partial++ = softmaxes_[query].total_weight;
    partial = std::copy_n(sums_.row(query), sums_.columns, partial);
  }
}

void QueryBlock::merge(const float* partial) {
  for (int query = 0; query < block_.size(); ++query) {
    const fmha::OnlineSoftmax other{*partial++, *partial++};
    const auto [own_share, share] = softmaxes_[query].merge(other, exp2f);
    for (float& sum : std::span(sums_.row(query), sums_.columns))
      sum = (own_share * sum) + (share * *partial++);
  }
}

void QueryBlock::finish() {
  const auto& sinks = job_.features.sinks;
  for (const auto [index, position, head] : block_) {
    const float correction = sinks.data == nullptr ? 1 : softmaxes_[index].add_sink(sinks[head], exp2f);
    const float normalizer = correction * softmaxes_[index].normalizer();
    float* sum = sums_.row(index);
    for (int channel = 0; channel < sums_.columns; ++channel) sum[channel] *= normalizer;
    job_.lse.at(block_.batch, head, position) = softmaxes_[index].lse();
  }
  store_rows(sums_, block_, job_.dtype, job_.o);
}

}  // namespace ck::cpu
