// The tables of the portable attention kernels. The descriptions and the compiled modules both read them.
#pragma once

#include <span>
#include <string>

#include "base/data_type.hpp"
#include "base/target.hpp"
#include "kernels/portable/fmha_tiling.hpp"
#include "ops/fmha/pass.hpp"

namespace ck::portable {

// AMD has up to 512 registers for each of a wave's 64 lanes, but only 64 KiB of shared memory. So what a
// block owns stays in registers.
inline constexpr auto amd_forward = std::to_array<Tiling>({
    {.dims = {32, 32}, .queries = 128, .keys = 64, .blocks_per_unit = 2, .holds_in_registers = true},
    {.dims = {64, 64}, .queries = 128, .keys = 64, .blocks_per_unit = 2, .holds_in_registers = true},
    {.dims = {96, 96}, .queries = 128, .keys = 32, .blocks_per_unit = 2, .holds_in_registers = true},
    {.dims = {128, 128}, .queries = 128, .keys = 32, .blocks_per_unit = 2, .holds_in_registers = true},
    {.dims = {192, 128}, .queries = 128, .keys = 32, .holds_in_registers = true},
    {.dims = {256, 256}, .queries = 128, .keys = 32, .holds_in_registers = true},
});

inline constexpr auto amd_backward = std::to_array<Tiling>({
    {.dims = {32, 32}, .queries = 32, .keys = 128, .blocks_per_unit = 2, .holds_in_registers = true},
    {.dims = {64, 64}, .queries = 32, .keys = 128, .holds_in_registers = true},
    {.dims = {96, 96}, .queries = 32, .keys = 128, .holds_in_registers = true},
    {.dims = {128, 128}, .queries = 16, .keys = 128, .holds_in_registers = true},
    {.dims = {192, 128}, .queries = 16, .keys = 64, .holds_in_registers = true},
    {.dims = {256, 256}, .queries = 16, .keys = 64, .holds_in_registers = true},
});

inline constexpr auto nvidia_forward = std::to_array<Tiling>({
    {.dims = {32, 32}, .queries = 128, .keys = 128, .blocks_per_unit = 2, .loads_late = true},
    {.dims = {64, 64}, .queries = 128, .keys = 64, .blocks_per_unit = 2, .holds_in_registers = true},
    {.dims = {96, 96}, .queries = 128, .keys = 64, .blocks_per_unit = 2, .loads_late = true},
    {.dims = {128, 128}, .queries = 128, .keys = 64, .blocks_per_unit = 2, .loads_late = true},
    {.dims = {192, 128}, .queries = 128, .keys = 32, .blocks_per_unit = 2},
    {.dims = {256, 256}, .queries = 64, .keys = 32, .blocks_per_unit = 2, .holds_in_registers = true},
});

// The first tiling of each head dimension fits the 99 KiB of the smaller cards.
inline constexpr auto nvidia_backward = std::to_array<Tiling>({
    {.dims = {32, 32}, .queries = 32, .keys = 128, .blocks_per_unit = 2, .holds_in_registers = true},
    {.dims = {64, 64}, .queries = 32, .keys = 128, .blocks_per_unit = 2},
    {.dims = {96, 96}, .queries = 64, .keys = 64, .blocks_per_unit = 2},
    {.dims = {96, 96}, .queries = 64, .keys = 128, .waves = 8, .channel_splits = 2, .query_splits = 2},
    {.dims = {128, 128}, .queries = 32, .keys = 64, .blocks_per_unit = 2},
    {.dims = {128, 128}, .queries = 64, .keys = 128, .waves = 8, .channel_splits = 2, .query_splits = 2},
    {.dims = {192, 128}, .queries = 32, .keys = 64, .blocks_per_unit = 2},
    {.dims = {256, 256}, .queries = 16, .keys = 64, .waves = 8, .channel_splits = 2},
    {.dims = {256, 256}, .queries = 32, .keys = 64, .waves = 8, .channel_splits = 2, .query_splits = 2},
});

// The kernels for one kind of matrix unit.
struct Family {
  Backend backend;
  std::string_view prefix;
  std::string_view architecture;
  int lanes;
  std::span<const Tiling> forward;
  std::span<const Tiling> backward;

  // As in "portable_fmha_bwd_convert_dq_bf16".
  [[nodiscard]] std::string kernel_name(fmha::Pass pass, DataType dtype) const {
    return std::string(prefix) + "_" + std::string(name_of(pass)) + "_" + std::string(name_of(dtype));
  }

  // As in "portable_fmha_fwd_bf16_d128", or "portable_mma_fmha_fwd_bf16_d128_q128k64" where tilings compete.
  [[nodiscard]] std::string kernel_name(fmha::Pass pass, DataType dtype, const Tiling& tiling) const {
    std::string name = kernel_name(pass, dtype) + "_d" + std::to_string(tiling.dims.q);
    if (backend == Backend::cuda)
      name += "_q" + std::to_string(tiling.queries) + "k" + std::to_string(tiling.keys);
    return name;
  }
};

inline constexpr Family amd{Backend::hip, "portable", "gfx9", 64, amd_forward, amd_backward};
inline constexpr Family nvidia{Backend::cuda, "portable_mma", "sm_80", 32, nvidia_forward, nvidia_backward};

// The geometry of the two stages that only go over the rows of queries.
inline constexpr int row_stage_queries = 128;
inline constexpr int row_stage_threads = 256;

}  // namespace ck::portable
