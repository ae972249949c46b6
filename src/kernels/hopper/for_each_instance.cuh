#pragma once

#include "base/static_ford.hpp"
#include "kernels/hopper/fmha_instances.hpp"
#include "tile/arch/nvidia.cuh"

namespace ck::hopper {

// Calls f(Element{}, dtype, number<index>{}) for each instance of a table with `Tilings` rows.
template <size_t Tilings, class Function>
void for_each_instance(Function f) {
  static_for<Tilings>([&](auto index) {
    f(tile::fp16{}, DataType::fp16, index);
    f(tile::bf16{}, DataType::bf16, index);
  });
}

}  // namespace ck::hopper
