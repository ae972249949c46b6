#pragma once

#include <cstdint>

#include "base/host_device.hpp"

namespace ck::tile {

// Rounds to nearest even, with integers alone. NaN stays NaN.
CK_HOST_DEVICE constexpr uint32_t bf16_bits(float value) {
  const auto bits = __builtin_bit_cast(uint32_t, value);
  const bool is_nan = (bits & 0x7fffffff) > 0x7f800000;
  return (is_nan ? bits | 0x400000 : bits + 0x7fff + ((bits >> 16) % 2)) >> 16;
}

}  // namespace ck::tile
