#pragma once

#include <array>
#include <vector>

#include "ops/gemm/problem.hpp"
#include "ops/op.hpp"

namespace ck::gemm {

inline constexpr auto gemm_tensor_defs = std::to_array<TensorDef>({
    {"A", "A.strides", "left factor [M, K], after a batch axis if there is one"},
    {"B", "B.strides", "right factor [K, N]"},
    {"E", "E.strides", "output [M, N]"},
    {"C", "C.strides", "addend of E's shape and type; may be E itself"},
    {"BIAS", "BIAS.strides", "added to every row [N]"},
});

inline constexpr auto grouped_tensor_defs = std::to_array<TensorDef>({
    {"A", "A.strides", "left factor [M, K]; in a list, slot 3g is group g's, named A<g>"},
    {"B", "B.strides", "right factor [K, N], for ragged_m [G, K, N]; in a list, slot 3g + 1"},
    {"E", "E.strides", "output [M, N], for ragged_k [G, M, N]; in a list, slot 3g + 2"},
    {"OFFSETS", "OFFSETS.strides", "ragged forms: where each group ends, int32 [G]"},
});

inline constexpr auto gemm_scalar_defs = std::to_array<ScalarDef>({
    {"ALPHA", CK_KIND_REAL, "the factor of A B"},
    {"BETA", CK_KIND_REAL, "the factor of C; at 0, C is not read"},
});

// For a problem whose form, sizes and types are known.
std::vector<TensorSlot> plan_tensors(const Problem& problem, const Attributes& attributes);

}  // namespace ck::gemm
