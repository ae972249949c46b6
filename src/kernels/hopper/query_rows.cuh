// The backward pass's work on rows of queries, before and after the products. A warp takes a run of rows.
#pragma once

#include "kernels/hopper/fmha_arguments.hpp"
#include "ops/fmha/softmax.hpp"
#include "tile/warp_group/shared_tile.cuh"

namespace ck::hopper {

template <int HeadDim>
CK_DEVICE float* dq_sums_row(const QueryState& state, const fmha::Shape& shape, int head, int panel,
                             int query) {
  const int64_t panel_index = (int64_t{head} * (HeadDim / tile::panel_columns)) + panel;
  return state.dq_sums + (((panel_index * shape.seqlen_q) + query) * tile::panel_columns);
}

// Where the `run`th 8 columns of a panel lie in a row of the sums.
CK_DEVICE int dq_sums_column(int query, int run) { return (run ^ (query % 4)) * 8; }

template <class Element, int HeadDim>
class QueryRows {
 public:
  // `head` counts through all batches.
  CK_DEVICE QueryRows(const RowArguments& args, int head, int first_query)
      : args_(args),
        flat_head_(head),
        batch_(head / args.shape.heads_q),
        head_(head % args.shape.heads_q),
        first_query_(first_query + (tile::lane_index() / lanes_per_query)) {}

  // Writes each query's statistics, and clears its sums.
  CK_DEVICE void prepare() const {
    uint4 o[passes] = {};
    uint4 d_o[passes] = {};
    for_each_query([&](int pass, int query) {
      if (channel() >= args_.shape.hdim_v) return;
      o[pass] = *chunk_of(args_.o, query);
      d_o[pass] = *chunk_of(args_.d_o, query);
    });
    float dots[passes];
    static_for<passes>(
        [&](int pass) { dots[pass] = tile::sum_lanes<lanes_per_query>(dot(o[pass], d_o[pass])); });
    for_each_query([&](int pass, int query) {
      float4* sums = reinterpret_cast<float4*>(sums_row(query)) + (channel() / 8 % 8);
      sums[0] = sums[8] = float4{};
      if (channel() != 0) return;
      float* statistics = args_.state.statistics + (int64_t{flat_head_} * 2 * args_.state.pitch) + query;
      statistics[0] = fmha::reference_from_lse(args_.lse.at(batch_, head_, query));
      statistics[args_.state.pitch] = dots[pass];
    });
  }

  // Scales and rounds the sums to dQ.
  CK_DEVICE void finish() const {
    if (channel() >= args_.shape.hdim_q) return;
    float4 sums[passes][2];
    for_each_query([&](int pass, int query) {
      const auto* run =
          reinterpret_cast<const float4*>(sums_row(query) + dq_sums_column(query, channel() / 8 % 8));
      sums[pass][0] = run[0];
      sums[pass][1] = run[1];
    });
    const auto rounded = [&](float low, float high) {
      return tile::pack<Element>(low * args_.scale, high * args_.scale);
    };
    for_each_query([&](int pass, int query) {
      const auto [low, high] = sums[pass];
      *chunk_of(args_.dq, query) = {rounded(low.x, low.y), rounded(low.z, low.w), rounded(high.x, high.y),
                                    rounded(high.z, high.w)};
    });
  }

 private:
  // A lane moves 8 channels at a time.
  static constexpr int lanes_per_query = HeadDim / 8;
  static constexpr int queries_per_pass = tile::warp_size / lanes_per_query;
  static constexpr int passes = rows_per_store / queries_per_pass;

  CK_DEVICE static int channel() { return tile::lane_index() % lanes_per_query * 8; }

  CK_DEVICE static float dot(uint4 a, uint4 b) {
    const auto pair_dot = [](uint32_t left, uint32_t right) {
      const float2 x = tile::unpack<Element>(left);
      const float2 y = tile::unpack<Element>(right);
      return (x.x * y.x) + (x.y * y.y);
    };
    return pair_dot(a.x, b.x) + pair_dot(a.y, b.y) + pair_dot(a.z, b.z) + pair_dot(a.w, b.w);
  }

  template <class Function>
  CK_DEVICE void for_each_query(Function f) const {
    static_for<passes>([&](int pass) {
      const int query = first_query_ + (pass * queries_per_pass);
      if (query < args_.shape.seqlen_q) f(pass, query);
    });
  }

  [[nodiscard]] CK_DEVICE uint4* chunk_of(const fmha::HeadTensor& tensor, int query) const {
    return reinterpret_cast<uint4*>(tensor.row<Element>(batch_, query, head_) + channel());
  }

  [[nodiscard]] CK_DEVICE float* sums_row(int query) const {
    return dq_sums_row<HeadDim>(args_.state, args_.shape, flat_head_, channel() / tile::panel_columns, query);
  }

  const RowArguments& args_;
  int flat_head_;
  int batch_;
  int head_;
  int first_query_;
};

}  // namespace ck::hopper
