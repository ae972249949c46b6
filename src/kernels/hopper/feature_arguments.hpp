// What the host hands to Hopper's kernels for attention's features.
#pragma once

#include <cstdint>

#include "kernels/hopper/gentle_cap.hpp"
#include "ops/fmha/arguments.hpp"
#include "tile/tensor_map.hpp"

namespace ck::hopper {

// MASK as bits, in the order in which lanes hold scores: a word has one lane's 32 of 128 columns in one row.
// Rows are queries in the forward pass and keys in the backward pass. A broadcast axis has stride 0.
struct PackedMask {
  static constexpr int columns_per_tile = 128;
  static constexpr int words_per_row = 4;

  uint32_t* words = nullptr;  // null without a MASK
  int64_t batch_stride = 0;
  int64_t head_stride = 0;
  int64_t tile_stride = 0;
  int64_t row_stride = 0;
  int tiles = 0;
  int rows = 0;

  [[nodiscard]] CK_HOST_DEVICE uint32_t* row(int batch, int head, int tile, int index) const {
    return words + (batch * batch_stride) + (head * head_stride) + (tile * tile_stride) +
           (index * row_stride);
  }
};

// The fp32 sums of DBIAS, in blocks of 16 keys by 8 queries. A block is stored as the backward pass's lanes
// hold it, so that a warp adds to it with one instruction: lane l has key l / 4 and the one 8 further on,
// each with two queries from 2 (l % 4).
struct BlockedSums {
  static constexpr int block_keys = 16;
  static constexpr int block_queries = 8;
  static constexpr int block_floats = block_keys * block_queries;

  float* data = nullptr;
  int64_t batch_stride = 0;  // in blocks; 0 where the axis is summed over
  int64_t head_stride = 0;
  int key_blocks = 0;
  int query_blocks = 0;

  [[nodiscard]] CK_HOST_DEVICE float* block(int batch, int head, int key_block, int query_block) const {
    return data + (block_floats * ((batch * batch_stride) + (head * head_stride) +
                                   (int64_t{key_block} * query_blocks) + query_block));
  }
};

struct FeatureArguments {
  tile::TensorMap bias_map{};  // a broadcast axis has one entry
  bool has_bias_map = false;
  fmha::Features given;

  GentleCap gentle_cap;
  PackedMask mask;
  // At most one of these two is in the workspace.
  BlockedSums dbias_blocks;
  fmha::ScoreTensor dbias_sums;
};

struct RoundBlocksArguments {
  BlockedSums from;
  fmha::ScoreTensor to;
  fmha::ScoreShape shape;
  DataType dtype;
};

struct PackMaskArguments {
  fmha::ScoreTensor from;  // with its last two axes swapped for the backward pass, as is `shape`
  fmha::ScoreShape shape;
  PackedMask to;
};

}  // namespace ck::hopper
