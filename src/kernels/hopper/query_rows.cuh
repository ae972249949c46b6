// The backward pass's work on 16 rows of queries, by one warp. Making an object starts its loads, and
// write() completes the work, so that a warp can have the loads of both kinds in flight together.
#pragma once

#include <bit>

#include "kernels/hopper/fmha_arguments.hpp"
#include "ops/fmha/softmax.hpp"
#include "tile/warp_group/shared_tile.cuh"

namespace ck::hopper {

struct Head {
  int batch = 0;
  int index = -1;  // negative for no head

  CK_DEVICE static Head of(int flat_index, int heads) {
    return flat_index < 0 ? Head{} : Head{flat_index / heads, flat_index % heads};
  }
  [[nodiscard]] CK_DEVICE bool exists() const { return index >= 0; }
  [[nodiscard]] CK_DEVICE int flat_index(int heads) const { return (batch * heads) + index; }

  // The `member`th head of queries that shares this head of keys.
  [[nodiscard]] CK_DEVICE Head in_group(int member, int group_size) const {
    return {batch, (index * group_size) + member};
  }
};

template <int HeadDim>
CK_DEVICE float* dq_sums_row(const RowArguments& args, Head head, int panel, int query) {
  const int64_t panel_index =
      (int64_t{head.flat_index(args.shape.heads_q)} * (HeadDim / tile::panel_columns)) + panel;
  return args.dq_sums + (((panel_index * args.shape.seqlen_q) + query) * tile::panel_columns);
}

// Where the `run`th 8 columns of a panel lie in a row of the sums.
CK_DEVICE int dq_sums_column(int query, int run) { return (run ^ (query & 3)) * 8; }

// A lane moves 8 channels of one query in each pass.
template <class Element, int HeadDim>
struct LaneRows {
  static constexpr int lanes_per_query = HeadDim / 8;
  static constexpr int queries_per_pass = tile::warp_size / lanes_per_query;
  static constexpr int passes = rows_per_store / queries_per_pass;

  CK_DEVICE LaneRows(const RowArguments& args, Head query_head, int first_query)
      : head(query_head),
        query(first_query + (tile::lane_index() / lanes_per_query)),
        rows_left(head.exists() ? args.shape.seqlen_q - query : 0),
        sums(dq_sums_row<HeadDim>(args, head, chunk / 8, query)) {}

  [[nodiscard]] CK_DEVICE bool has(int pass) const { return pass * queries_per_pass < rows_left; }
  [[nodiscard]] CK_DEVICE bool has(int pass, int channels) const { return has(pass) && 8 * chunk < channels; }

  [[nodiscard]] CK_DEVICE Element* chunk_of(const fmha::HeadTensor& tensor, int pass) const {
    return tensor.row<Element>(head.batch, query, head.index) + (8 * chunk) +
           (pass * queries_per_pass * tensor.position_stride);
  }

  [[nodiscard]] CK_DEVICE float* sums_at(int pass, int column) const {
    return sums + (pass * queries_per_pass * tile::panel_columns) + column;
  }

  int chunk = tile::lane_index() % lanes_per_query;
  Head head;
  int query;  // of the first pass
  int rows_left;
  float* sums;
};

// Writes each query's statistics, and clears its sums.
template <class Element, int HeadDim>
class PreparedRows {
 public:
  CK_DEVICE PreparedRows(const RowArguments& args, Head head, int first_query)
      : args_(args), lane_(args, head, first_query) {
    if (owns_a_query()) lse_ = args.lse.at(head.batch, head.index, own_query());
    static_for<Lane::passes>([&](int pass) {
      o_[pass] = tile::load_chunk_if(lane_.has(pass, args.shape.hdim_v), lane_.chunk_of(args.o, pass));
      d_o_[pass] = tile::load_chunk_if(lane_.has(pass, args.shape.hdim_v), lane_.chunk_of(args.d_o, pass));
    });
  }

  CK_DEVICE void write() const {
    static_for<Lane::passes, 2>([&](int pass, int half) {
      tile::store_chunk_if(lane_.has(pass), lane_.sums_at(pass, (half * 32) + (lane_.chunk % 8 * 4)),
                           uint4{});
    });
    float row_dot = 0;
    static_for<Lane::passes>([&](int pass) {
      const float sum = tile::sum_lanes<Lane::lanes_per_query>(dot(o_[pass], d_o_[pass]));
      if (pass == lane_.chunk) row_dot = sum;
    });
    if (!owns_a_query()) return;
    float* statistics =
        args_.statistics + (int64_t{lane_.head.flat_index(args_.shape.heads_q)} * 2 * args_.pitch);
    statistics[own_query()] = fmha::reference_from_lse(lse_);
    statistics[args_.pitch + own_query()] = row_dot;
  }

 private:
  using Lane = LaneRows<Element, HeadDim>;

  // The lane of chunk c keeps the statistics of pass c.
  [[nodiscard]] CK_DEVICE int own_query() const {
    return lane_.query + (lane_.chunk * Lane::queries_per_pass);
  }
  [[nodiscard]] CK_DEVICE bool owns_a_query() const {
    return lane_.chunk < Lane::passes && lane_.has(lane_.chunk);
  }

  CK_DEVICE static float dot(uint4 a, uint4 b) {
    float sum = 0;
    for (const auto [left, right] : {uint2{a.x, b.x}, uint2{a.y, b.y}, uint2{a.z, b.z}, uint2{a.w, b.w}}) {
      const float2 x = tile::unpack<Element>(left);
      const float2 y = tile::unpack<Element>(right);
      sum = fmaf(x.x, y.x, fmaf(x.y, y.y, sum));
    }
    return sum;
  }

  const RowArguments& args_;
  Lane lane_;
  uint4 o_[Lane::passes];
  uint4 d_o_[Lane::passes];
  float lse_ = 0;
};

// Scales and rounds the sums to dQ.
template <class Element, int HeadDim>
class FinishedRows {
 public:
  CK_DEVICE FinishedRows(const RowArguments& args, Head head, int first_query)
      : args_(args), lane_(args, head, first_query) {
    static_for<Lane::passes, 2>([&](int pass, int half) {
      const int column =
          dq_sums_column(lane_.query + (pass * Lane::queries_per_pass), lane_.chunk % 8) + (4 * half);
      sums_[pass][half] =
          tile::load_chunk_if(lane_.has(pass, args.shape.hdim_q), lane_.sums_at(pass, column));
    });
  }

  CK_DEVICE void write() const {
    const auto rounded = [&](uint32_t low, uint32_t high) {
      return tile::pack<Element>(std::bit_cast<float>(low) * args_.scale,
                                 std::bit_cast<float>(high) * args_.scale);
    };
    static_for<Lane::passes>([&](int pass) {
      const auto [low, high] = sums_[pass];
      tile::store_chunk_if(
          lane_.has(pass, args_.shape.hdim_q), lane_.chunk_of(args_.dq, pass),
          {rounded(low.x, low.y), rounded(low.z, low.w), rounded(high.x, high.y), rounded(high.z, high.w)});
    });
  }

 private:
  using Lane = LaneRows<Element, HeadDim>;

  const RowArguments& args_;
  Lane lane_;
  uint4 sums_[Lane::passes][2];
};

}  // namespace ck::hopper
