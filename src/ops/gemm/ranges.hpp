// How an axis is shared out: among ragged groups, and among the splits of K.
#pragma once

#include <cstdint>

#include "base/host_device.hpp"
#include "base/integer.hpp"
#include "base/range.hpp"

namespace ck::gemm {

using ck::Range;

// Where each ragged group ends, on an axis of length `total`.
struct Offsets {
  const int32_t* data = nullptr;
  int64_t stride = 0;
  int groups = 0;
  int total = 0;

  [[nodiscard]] CK_HOST_DEVICE int32_t unchecked_end(int group) const { return data[group * stride]; }

  // Group number `groups` is what lies past the last offset. The range is on the axis whatever the offsets
  // hold, but offsets out of order make ranges overlap, and their sizes may then add up to more than `total`.
  [[nodiscard]] CK_HOST_DEVICE Range range(int group) const {
    const int begin = group == 0 ? 0 : Range{0, total}.clamp(unchecked_end(group - 1));
    return {begin, group == groups ? total : Range{begin, total}.clamp(unchecked_end(group))};
  }
};

// How many steps of `step_size` each of `splits` takes through K.
CK_HOST_DEVICE constexpr int steps_per_split(int k, int step_size, int splits) {
  return ceil_div(k, step_size * splits);
}

// One split's share of K. It starts on a step, and the last ones may be short or empty.
CK_HOST_DEVICE constexpr Range split_range(int k, int step_size, int splits, int split) {
  return Range{0, k}.part(split, int64_t{steps_per_split(k, step_size, splits)} * step_size);
}

}  // namespace ck::gemm
