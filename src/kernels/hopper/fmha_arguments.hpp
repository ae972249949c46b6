// What the host hands to each of Hopper's attention kernels.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/hopper/feature_arguments.hpp"
#include "kernels/hopper/row_chores.hpp"
#include "kernels/hopper/tile_order.hpp"
#include "ops/fmha/arguments.hpp"
#include "tile/tensor_map.hpp"

namespace ck::hopper {

// A warp stores this many rows at a time.
inline constexpr int rows_per_store = 16;

// The kernels that only stream through memory have blocks of this size.
inline constexpr int streaming_block_size = 256;

struct ForwardArguments {
  tile::TensorMap q, k, v, o;
  fmha::RowStatistic lse;
  fmha::Shape shape;
  fmha::Visibility visibility;
  float scale_log2;
  TileOrder order;
  int* tickets;  // starts at 0; null where blocks take the tiles in turn
  FeatureArguments features;
};

// A gradient that several blocks add to.
struct GradientSums {
  // [batch][head][panel][position][64] in the workspace, where runs of 8 columns are permuted by XOR with
  // position % 4. That is the layout in which a warp can write it to shared memory without bank conflicts.
  float* data;
  fmha::HeadTensor rounded;  // where it goes in the end, times `scale`
  int heads;
  int length;
  int channels;
  float scale;
};

// What the backward pass reads and writes of each query outside the products.
struct QueryRows {
  fmha::HeadTensor o, d_o;
  fmha::RowStatistic lse, dlse;
  int hdim_v;
  // [batch][head][2][pitch] in the workspace: the softmax's reference, then rowsum(dO * O) less DLSE.
  float* statistics;
  int pitch;
  GradientSums dq;
};

// How many warp groups have done their part for one head of keys.
struct HeadProgress {
  int prepared;
  int summed;
};

// For the launch before the backward kernel. Heads count through all batches.
struct PrepareArguments {
  QueryRows rows;
  fmha::Range heads;
  void* cleared;           // the counters, and any sums of dK, dV and DBIAS
  int64_t cleared_chunks;  // of 16 bytes
};

// For the launch after it, whose grid has a row for dQ and, where they are summed, for dK and dV.
struct FinishArguments {
  std::array<GradientSums, 3> sums;
  std::array<fmha::Range, 3> heads;
};

struct BackwardArguments {
  tile::TensorMap q, k, v, o, d_o, statistics, dk, dv;
  fmha::Shape shape;
  int group_size;  // spares the kernel a division
  fmha::Visibility visibility;
  float scale;
  float scale_log2;
  QueryRows rows;
  int blocks_per_tile;  // of keys; where it is 1, dK and dV have no sums
  GradientSums dk_sums, dv_sums;
  TileOrder order;
  RowChores chores;
  int* tickets;
  HeadProgress* progress;
  FeatureArguments features;
};

// Copies a tensor of 16-bit elements. Channels from `channels` up to `padded_channels` are written as zero.
struct RepackArguments {
  fmha::HeadTensor from, to;
  int64_t rows;
  int positions;
  int heads;
  int channels;
  int padded_channels;
  // For V under a MASK: infinities and NaN become 0 in the rows that it hides from every query, where the
  // products would spread them although their weight is 0.
  fmha::ScoreTensor mask{};
  fmha::Shape shape{};
};

}  // namespace ck::hopper
