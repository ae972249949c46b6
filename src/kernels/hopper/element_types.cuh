#pragma once

#include "base/data_type.hpp"
#include "tile/arch/nvidia.cuh"

namespace ck::hopper {

template <class Element>
inline constexpr DataType data_type_of =
    std::is_same_v<Element, tile::bf16> ? DataType::bf16 : DataType::fp16;

template <DataType Type>
using ElementOf = std::conditional_t<Type == DataType::bf16, tile::bf16, tile::fp16>;

}  // namespace ck::hopper
