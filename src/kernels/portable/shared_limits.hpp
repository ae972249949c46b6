#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "base/target.hpp"

namespace ck::portable {

// The most shared memory that a block may have. It is 0 on NVIDIA cards that are too old for these kernels,
// and the least of any card on those that are unknown.
constexpr int shared_bytes_per_block(const Target& target) {
  const auto is_one_of = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, target.architecture) > 0;
  };
  if (target.backend == Backend::hip) return 64 << 10;
  if (is_one_of({"sm_90", "sm_100", "sm_103", "sm_110"})) return 227 << 10;
  if (is_one_of({"sm_80", "sm_87"})) return 163 << 10;
  const bool is_too_old = target.architecture.size() == 5 && target.architecture < "sm_80";
  return is_too_old ? 0 : 99 << 10;
}

}  // namespace ck::portable
