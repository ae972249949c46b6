// What the host hands to the kernel that copies tensors to or from layouts that the copy engine can take.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "base/integer.hpp"
#include "ops/fmha/arguments.hpp"

namespace ck::hopper {

inline constexpr std::string_view repack_kernel = "hopper_repack";

// Of a tensor of 16-bit elements. Either side may have any strides.
struct TensorCopy {
  fmha::HeadTensor from, to;
  int batches = 0;
  int positions = 0;
  int heads = 0;
  int channels = 0;
  int padded_channels = 0;  // those from `channels` on are written as zero
  int alignment = 2;        // of both sides' first bytes
  // For V under a MASK: infinities and NaN become 0 in the rows that it hides from every query, where the
  // products would spread them although their weight is 0.
  bool clears_hidden_keys = false;
};

// A thread moves the same few neighbouring channels at each of a run of positions.
CK_HOST_DEVICE constexpr int positions_per_thread(int channels_per_thread) {
  return channels_per_thread == 8 ? 4 : 16;
}

struct RepackArguments {
  static constexpr int most_copies = 6;
  static constexpr int block_size = 256;

  struct Job {
    TensorCopy copy;
    int channels_per_thread = 1;  // 1, 2 or 8
    uint32_t end_block = 0;

    [[nodiscard]] CK_HOST_DEVICE int threads_per_row() const {
      return copy.padded_channels / channels_per_thread;
    }
    [[nodiscard]] CK_HOST_DEVICE int runs() const {
      return ceil_div(copy.positions, positions_per_thread(channels_per_thread));
    }
  };

  std::array<Job, most_copies> jobs;
  fmha::Features features;
  fmha::Shape shape;
};

}  // namespace ck::hopper
