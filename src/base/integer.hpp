#pragma once

#include "base/host_device.hpp"

namespace ck {

template <class Integer, class Divisor>
CK_HOST_DEVICE constexpr Integer ceil_div(Integer value, Divisor divisor) {
  const auto step = static_cast<Integer>(divisor);
  return (value + step - 1) / step;
}

template <class Integer, class Multiple>
CK_HOST_DEVICE constexpr Integer round_up(Integer value, Multiple multiple) {
  return ceil_div(value, multiple) * static_cast<Integer>(multiple);
}

}  // namespace ck
