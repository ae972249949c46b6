// What all of Hopper's kernel families know of the card.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "base/data_type.hpp"

namespace ck::hopper {

inline constexpr std::string_view architecture = "sm_90";
inline constexpr size_t max_shared_bytes = 227 * 1024;  // of a block
inline constexpr std::array element_types{DataType::fp16, DataType::bf16};

}  // namespace ck::hopper
