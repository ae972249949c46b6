#pragma once

#include "dispatch/registry.hpp"
#include "kernels/hopper/gemm_instances.hpp"
#include "kernels/portable/gemm_work.hpp"
#include "ops/gemm/problem.hpp"

namespace ck::hopper {

KernelKey gemm_kernel_key(std::string_view op, DataType dtype, const GemmTiling& tiling);

// What none of Hopper's GEMM kernels for `dtype` takes.
Refusal common_refusal(const gemm::Problem& problem, const Target& target, DataType dtype);

// What the main kernels can't count.
Refusal tiles_refusal(const gemm::Problem& problem, portable::TileSize tile);

int gemm_priority(DataType dtype);

void register_gemm_kernels(Registry& registry);

}  // namespace ck::hopper
