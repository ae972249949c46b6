#pragma once

#include <cstdint>

#include "base/host_device.hpp"

namespace ck {

// The positions from `begin` up to, but without, `end`.
struct Range {
  int begin = 0;
  int end = 0;

  [[nodiscard]] CK_HOST_DEVICE constexpr bool empty() const { return end <= begin; }
  [[nodiscard]] CK_HOST_DEVICE constexpr int size() const { return end - begin; }
  [[nodiscard]] CK_HOST_DEVICE constexpr bool contains(int position) const {
    return position >= begin && position < end;
  }

  // The nearest position from begin to end, both included.
  [[nodiscard]] CK_HOST_DEVICE constexpr int clamp(int64_t position) const {
    if (position < begin) return begin;
    return position < end ? static_cast<int>(position) : end;
  }

  // One of the consecutive parts of `length`. The last may be short, and those after it are empty.
  [[nodiscard]] CK_HOST_DEVICE constexpr Range part(int64_t index, int64_t length) const {
    return {clamp(begin + (index * length)), clamp(begin + ((index + 1) * length))};
  }
};

}  // namespace ck
