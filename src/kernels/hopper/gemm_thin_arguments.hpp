// What the host and the thin GEMM kernels agree on. Their two factors are A and the transpose of B, in either
// order. The rows of both run through K.
#pragma once

#include "base/fast_divisor.hpp"
#include "kernels/portable/gemm_work.hpp"

namespace ck::hopper::thin_gemm {

inline constexpr int most_warps = 8;
inline constexpr int stages = 4;
inline constexpr int chunk_bytes = 16;
inline constexpr int word_bytes = 4;
inline constexpr int part_step = 32;  // a block's part of K begins on a multiple, and so keeps the alignment

// Shared memory has a barrier for each warp, then the mail of a cluster, and then the ring. At the end the
// warps' sums take the ring's place.
inline constexpr int mail_offset = 128;
inline constexpr int letter_bytes = 32 * chunk_bytes;  // a run from each lane of a warp
inline constexpr int sums_padding = 4;                 // floats after each column

// How a factor's contiguous lines are copied.
enum class Copy : uint8_t {
  chunks,
  words,
  turned_words,   // of fp32, from lines that are columns into lines that are rows
  shifted_chunks  // of 16-bit elements: the aligned chunks that cover each line
};

// A factor's part of a stage.
struct Box {
  int rows = 0;
  int offset = 0;      // in the first stage
  int pitch = 0;       // of its lines; shifted chunks add the remainder of their stride
  int lanes_log2 = 0;  // of the threads along a line
  int pass_lines = 0;  // that a block copies at once
  Copy copy = Copy::chunks;
  bool lines_are_rows = false;  // in global memory
};

// A factor in global memory. Steps count bytes.
struct Source {
  const std::byte* data = nullptr;
  int row_step = 0;
  int depth_step = 0;
  int rows = 0;
};

struct Sources {
  Source thin, wide;
  int k = 0;

  CK_HOST_DEVICE static Sources of(const gemm::Product& product, bool is_turned, int size) {
    const auto source = [size](const gemm::Matrix& factor, int rows) {
      return Source{static_cast<const std::byte*>(factor.data), static_cast<int>(factor.row_stride * size),
                    static_cast<int>(factor.column_stride * size), rows};
    };
    const Source a = source(product.a, product.m);
    const Source b = source(product.b.transposed(), product.n);
    return {is_turned ? b : a, is_turned ? a : b, product.k};
  }
};

// What the first loads need comes first, and is ready to use: each line of this costs a miss of the cache.
struct Arguments {
  bool is_batched = false;
  bool is_turned = false;  // the thin factor is B's

  // The warps go along the wide factor first, then along the thin one, and then share out K in layers.
  uint8_t wide_warps_log2 = 0;
  uint8_t patches_log2 = 0;
  uint8_t columns_log2 = 0;    // of a tile
  uint8_t pass_rows_log2 = 0;  // that a block writes at once

  int tiles = 0;
  int step_depth = 0;
  int stage_bytes = 0;
  Box thin, wide;
  FastDivisor parts;  // of K, among all splits and sharers

  // These of the batched form.
  FastDivisor thin_tiles{}, wide_tiles{};
  int64_t thin_batch_step = 0;
  int64_t wide_batch_step = 0;
  Sources first{};

  FastDivisor sharers;
  portable::GemmWork work{};
};

}  // namespace ck::hopper::thin_gemm
