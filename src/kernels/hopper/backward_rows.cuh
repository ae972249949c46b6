// The backward pass's work on 16 rows of one head, by one warp. Making an object starts its loads, and
// write() completes the work, so that a warp can have the loads of both kinds in flight together.
#pragma once

#include <bit>

#include "kernels/hopper/fmha_arguments.hpp"
#include "kernels/hopper/head.cuh"
#include "ops/fmha/softmax.hpp"
#include "tile/arch/sm90_global.cuh"
#include "tile/warp_group/shared_tile.cuh"

namespace ck::hopper {

static_assert(rows_per_store == tile::rows_per_warp);

template <int HeadDim>
CK_DEVICE float* sums_row(const GradientSums& sums, Head head, int panel, int position) {
  const int64_t panel_index =
      (int64_t{head.flat_index(sums.heads)} * (HeadDim / tile::panel_columns)) + panel;
  return sums.data + (((panel_index * sums.length) + position) * tile::panel_columns);
}

// Where the `run`th 8 columns of a panel lie in a row of the sums.
CK_DEVICE int sums_column(int position, int run) { return (run ^ (position & 3)) * 8; }

// A lane moves 8 channels of one position in each pass.
template <class Element, int HeadDim>
struct LaneRows {
  static constexpr int lanes_per_position = HeadDim / 8;
  static constexpr int positions_per_pass = tile::warp_size / lanes_per_position;
  static constexpr int passes = rows_per_store / positions_per_pass;

  CK_DEVICE LaneRows(const GradientSums& gradient, Head of_head, int first_position)
      : head(of_head),
        position(first_position + (tile::lane_index() / lanes_per_position)),
        rows_left(head.exists() ? gradient.length - position : 0),
        sums(sums_row<HeadDim>(gradient, head, chunk / 8, position)) {}

  [[nodiscard]] CK_DEVICE bool has(int pass) const { return pass * positions_per_pass < rows_left; }
  [[nodiscard]] CK_DEVICE bool has(int pass, int channels) const { return has(pass) && 8 * chunk < channels; }

  [[nodiscard]] CK_DEVICE Element* chunk_of(const fmha::HeadTensor& tensor, int pass) const {
    return tensor.row<Element>(head.batch, position, head.index) + (8 * chunk) +
           (pass * positions_per_pass * tensor.position_stride);
  }

  [[nodiscard]] CK_DEVICE float* sums_at(int pass, int column) const {
    return sums + (pass * positions_per_pass * tile::panel_columns) + column;
  }

  int chunk = tile::lane_index() % lanes_per_position;
  Head head;
  int position;  // of the first pass
  int rows_left;
  float* sums;
};

// Writes each query's statistics, and clears its sums.
template <class Element, int HeadDim>
class PreparedRows {
 public:
  CK_DEVICE PreparedRows(const QueryRows& args, Head head, int first_position)
      : args_(args), lane_(args.dq, head, first_position) {
    if (owns_a_query()) {
      lse_ = args.lse.at(head.batch, head.index, own_query());
      if (args.dlse.data != nullptr) dlse_ = args.dlse.at(head.batch, head.index, own_query());
    }
    static_for<Lane::passes>([&](int pass) {
      o_[pass] = tile::load_chunk_if(lane_.has(pass, args.hdim_v), lane_.chunk_of(args.o, pass));
      d_o_[pass] = tile::load_chunk_if(lane_.has(pass, args.hdim_v), lane_.chunk_of(args.d_o, pass));
    });
  }

  CK_DEVICE void write() const {
    static_for<Lane::passes, 2>([&](int pass, int half) {
      tile::store_chunk_if(lane_.has(pass), lane_.sums_at(pass, (half * 32) + (lane_.chunk % 8 * 4)),
                           uint4{});
    });
    float row_dot = 0;
    static_for<Lane::passes>([&](int pass) {
      const float sum = tile::sum_lanes<Lane::lanes_per_position>(dot(o_[pass], d_o_[pass]));
      if (pass == lane_.chunk) row_dot = sum;
    });
    if (!owns_a_query()) return;
    float* statistics = args_.statistics + (int64_t{lane_.head.flat_index(args_.dq.heads)} * 2 * args_.pitch);
    statistics[own_query()] = fmha::reference_from_lse(lse_);
    statistics[args_.pitch + own_query()] = fmha::usable_row_dot(lse_, row_dot - dlse_);
  }

 private:
  using Lane = LaneRows<Element, HeadDim>;

  // The lane of chunk c keeps the statistics of pass c.
  [[nodiscard]] CK_DEVICE int own_query() const {
    return lane_.position + (lane_.chunk * Lane::positions_per_pass);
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

  const QueryRows& args_;
  Lane lane_;
  uint4 o_[Lane::passes];
  uint4 d_o_[Lane::passes];
  float lse_ = 0;
  float dlse_ = 0;
};

// Scales and rounds the sums of a gradient.
template <class Element, int HeadDim>
class FinishedRows {
 public:
  CK_DEVICE FinishedRows(const GradientSums& args, Head head, int first_position)
      : args_(args), lane_(args, head, first_position) {
    static_for<Lane::passes, 2>([&](int pass, int half) {
      const int column =
          sums_column(lane_.position + (pass * Lane::positions_per_pass), lane_.chunk % 8) + (4 * half);
      sums_[pass][half] = tile::load_chunk_if(lane_.has(pass, args.channels), lane_.sums_at(pass, column));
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
          lane_.has(pass, args_.channels), lane_.chunk_of(args_.rounded, pass),
          {rounded(low.x, low.y), rounded(low.z, low.w), rounded(high.x, high.y), rounded(high.z, high.w)});
    });
  }

 private:
  using Lane = LaneRows<Element, HeadDim>;

  const GradientSums& args_;
  Lane lane_;
  uint4 sums_[Lane::passes][2];
};

// Adds a warp's accumulator to the sums, straight from its registers.
template <int HeadDim>
CK_DEVICE void add_to_sums(const GradientSums& sums, Head head, int first_position,
                           tile::Accumulator<HeadDim>& values) {
  static_for<tile::rows_per_lane, HeadDim / tile::panel_columns>([&](int row, int panel) {
    const int position = first_position + tile::row_in_warp(row);
    float* in_row = sums_row<HeadDim>(sums, head, panel, position) + tile::column_in_warp(0);
    static_for<8>([&](int run) {
      const int column = 2 * ((8 * panel) + run);
      tile::add_pair_if(position < sums.length, in_row + sums_column(position, run), values.at(row, column),
                        values.at(row, column + 1));
    });
  });
}

}  // namespace ck::hopper
