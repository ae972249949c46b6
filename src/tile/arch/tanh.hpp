// tanh for a machine without that instruction, in the names of amd.hpp.
#pragma once

#include <cmath>
#include <numbers>

namespace ck::tile {

// Near 0 the difference would lose its digits, and the series is within 2^-18 of the result.
CK_DEVICE float fast_tanh(float value) {
  constexpr float to_power = 2 * std::numbers::log2e_v<float>;
  const float difference = 1 - (2 * fast_reciprocal(fast_exp2(value * to_power) + 1));
  const float series = value - (value * value * value * (1.0F / 3));
  return fabsf(value) < 0.0625F ? series : difference;
}

}  // namespace ck::tile
