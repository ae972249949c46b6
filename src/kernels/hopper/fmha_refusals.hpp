#pragma once

#include "dispatch/kernel.hpp"
#include "kernels/hopper/architecture.hpp"
#include "ops/fmha/problem.hpp"

namespace ck::hopper {

// What none of Hopper's attention kernels for `dtype` takes.
inline Refusal common_refusal(const fmha::Problem& problem, const Target& target, DataType dtype) {
  if (target.architecture != architecture) return "it needs a Hopper GPU (sm_90)";
  if (problem.dtype() == DataType::fp32) return "GPU attention takes dtype fp16 or bf16, not fp32";
  if (problem.dtype() != dtype) return std::string("it is for ").append(name_of(dtype));
  const auto count_of = [&](ck_fmha_tensor slot) { return problem.tensors[slot].desc.element_count(); };
  if (problem.spec.algorithm.is_deterministic && problem.uses(CK_FMHA_DBIAS) &&
      count_of(CK_FMHA_DBIAS) < count_of(CK_FMHA_BIAS))
    return "Hopper sums a broadcast DBIAS in any order, against is_deterministic";
  return std::nullopt;
}

}  // namespace ck::hopper
