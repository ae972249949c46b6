// What the host hands to Hopper's kernels for attention's features.
#pragma once

#include <cstdint>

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

  [[nodiscard]] CK_HOST_DEVICE uint32_t* row(int batch, int head, int tile, int index) const {
    return words + (batch * batch_stride) + (head * head_stride) + (tile * tile_stride) +
           (index * row_stride);
  }
};

struct FeatureArguments {
  tile::TensorMap bias_map{};  // for the biased instances; a broadcast axis has one entry
  fmha::Features given;
  int diagonal_offset = 0;
  PackedMask mask;
  fmha::ScoreTensor dbias_sums;  // fp32, in the workspace
  // Whether tickets go through the batch before the heads, so that a bias that the batch shares is read once.
  bool batch_runs_first = false;
};

struct PackMaskArguments {
  fmha::ScoreTensor from;  // with its last two axes swapped for the backward pass, as is `shape`
  fmha::ScoreShape shape;
  PackedMask to;
};

}  // namespace ck::hopper
