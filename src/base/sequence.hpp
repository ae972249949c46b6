#pragma once

#include <array>
#include <utility>

#include "base/host_device.hpp"

namespace ck {

// An integer that stays a constant expression when it is passed as an argument.
template <int Value>
struct number {
  static constexpr int value = Value;
  CK_HOST_DEVICE constexpr operator int() const { return Value; }
};

template <int... Values>
struct sequence {
  static constexpr int size = sizeof...(Values);
  static constexpr int product = (Values * ... * 1);

  CK_HOST_DEVICE static constexpr int at(int position) {
    return std::array<int, sizeof...(Values)>{Values...}[position];
  }

  template <int Position>
  CK_HOST_DEVICE constexpr auto operator[](number<Position> /*position*/) const {
    static_assert(Position >= 0 && Position < size, "the sequence has no such position");
    return number<at(Position)>{};
  }

  CK_HOST_DEVICE static constexpr bool is_permutation() {
    for (int wanted = 0; wanted < size; ++wanted) {
      if (!((Values == wanted) || ...)) return false;
    }
    return true;
  }
};

namespace detail {
template <int... Values>
sequence<Values...> to_sequence(std::integer_sequence<int, Values...>);
}

// sequence<0, 1, ..., Size - 1>
template <int Size>
using iota_sequence = decltype(detail::to_sequence(std::make_integer_sequence<int, Size>{}));

}  // namespace ck
