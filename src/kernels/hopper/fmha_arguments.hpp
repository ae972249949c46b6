// What the host hands to each of Hopper's attention kernels.
#pragma once

#include <cstdint>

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
};

// What the backward pass keeps in the workspace for each query.
struct QueryState {
  // [head][2][pitch]: the softmax's reference, then rowsum(dO * O). Heads count through all batches.
  float* statistics;
  int pitch;
  // [head][panel][query][64]: dQ before scaling, where runs of 8 columns are permuted by XOR with query % 4.
  // That is the layout in which a warp can write it to shared memory without bank conflicts.
  float* dq_sums;
};

struct BackwardArguments {
  tile::TensorMap q, k, v, d_o, statistics, dk, dv;
  fmha::Shape shape;
  fmha::Visibility visibility;
  float scale;
  float scale_log2;
  TileOrder order;
  int* tickets;
  QueryState state;
};

// For the passes over the rows of queries before and after the backward kernel.
struct RowArguments {
  fmha::HeadTensor o, d_o, dq;
  fmha::RowStatistic lse;
  fmha::Shape shape;
  float scale;
  int* tickets;
  QueryState state;
};

// Copies a tensor of 16-bit elements. Channels from `channels` up to `padded_channels` are written as zero.
struct RepackArguments {
  fmha::HeadTensor from, to;
  int64_t rows;
  int positions;
  int heads;
  int channels;
  int padded_channels;
};

}  // namespace ck::hopper
