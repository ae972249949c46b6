// The kernels for products that are thin along some axis, so that latency or memory bounds them. Their tiles
// are cut at run time, from patches of one warp.
#pragma once

#include <vector>

#include "backends/entry.hpp"
#include "kernels/hopper/gemm_instances.hpp"

namespace ck {
class Registry;
}

namespace ck::hopper::thin_gemm {

// A patch has `thin` rows of one factor and twice as many of the other.
struct Patching {
  DataType dtype;
  int thin;
  int warps_per_unit;  // that its registers allow

  [[nodiscard]] constexpr int wide() const { return 2 * thin; }

  // Large patches are for many outputs with a short K. They have A as the thin factor, and no clusters.
  [[nodiscard]] constexpr bool is_large() const { return thin > 16; }

  // How many rows of a column a thread writes at once.
  [[nodiscard]] constexpr int run() const { return is_large() ? 16 : 4; }

  [[nodiscard]] std::string name(std::string_view op) const {
    return gemm_kernel_name(op, dtype, {thin, wide(), 1}) + "_thin";
  }
};

inline constexpr auto patchings = std::to_array<Patching>({
    {DataType::fp16, 16, 32},
    {DataType::bf16, 16, 32},
    {DataType::fp32, 16, 24},
    {DataType::fp32, 32, 16},
});

// The descriptions are in the core, and the code is in the CUDA module.
void register_kernels(Registry& registry);
void add_entries(std::vector<Entry>& entries);

}  // namespace ck::hopper::thin_gemm
