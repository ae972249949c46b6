// What the host hands to each of Hopper's attention kernels.
#pragma once

#include <cstdint>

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
};

// The backward pass's rows of queries: what it reads and writes of them outside the products.
struct RowArguments {
  fmha::HeadTensor o, d_o, dq;
  fmha::RowStatistic lse;
  fmha::Shape shape;
  float scale;

  // The rest is in the workspace, where heads count through all batches.
  // [head][2][pitch]: the softmax's reference, then rowsum(dO * O).
  float* statistics;
  int pitch;
  // [head][panel][query][64]: dQ before scaling, where runs of 8 columns are permuted by XOR with query % 4.
  // That is the layout in which a warp can write it to shared memory without bank conflicts.
  float* dq_sums;
};

// How many warp groups have done their part for one head of keys.
struct HeadProgress {
  int prepared;
  int summed;
};

// For the launches before and after the backward kernel.
struct RowPassArguments {
  RowArguments rows;
  fmha::Range heads;  // of queries
  // The launch before clears these.
  int* tickets;
  HeadProgress* progress;
};

struct BackwardArguments {
  tile::TensorMap q, k, v, o, d_o, statistics, dk, dv;
  RowArguments rows;
  fmha::Visibility visibility;
  float scale_log2;
  TileOrder order;
  RowChores chores;
  int group_size;  // spares the kernel a division
  int* tickets;
  HeadProgress* progress;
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
