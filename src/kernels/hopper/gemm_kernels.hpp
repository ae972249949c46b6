#pragma once

#include "dispatch/registry.hpp"
#include "kernels/hopper/gemm_instances.hpp"
#include "ops/gemm/problem.hpp"

namespace ck::hopper {

KernelKey gemm_kernel_key(std::string_view op, DataType dtype, const GemmTiling& tiling);

// What none of Hopper's GEMM kernels for `dtype` takes.
Refusal common_refusal(const gemm::Problem& problem, const Target& target, DataType dtype);

int gemm_priority(DataType dtype);

void register_gemm_kernels(Registry& registry);

}  // namespace ck::hopper
