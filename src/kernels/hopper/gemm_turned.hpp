// The main kernels on the transpose of a product, E^T = B^T A^T. Their tiles can be narrowed only along the
// columns, which are then M.
#pragma once

#include "dispatch/registry.hpp"
#include "kernels/hopper/gemm_instances.hpp"

namespace ck::hopper {

void register_turned_gemm(Registry& registry, DataType dtype, const GemmTiling& tiling);

}  // namespace ck::hopper
