// The table of Hopper's attention kernels. The descriptions and the compiled module both read it.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "base/data_type.hpp"

namespace ck::hopper {

inline constexpr std::string_view architecture = "sm_90";
inline constexpr size_t max_shared_bytes = 227 * 1024;
inline constexpr std::array element_types{DataType::fp16, DataType::bf16};

// Which of the features that act on each score an instance takes.
enum class Scores : uint8_t {
  plain,    // none
  general,  // all, and each lane loads its own elements of a bias
  biased,   // all, with a bias that the copy engine can load
};
inline constexpr std::array<std::string_view, 3> scores_names{"plain", "general", "biased"};

// A block has one warp group that loads, and `warp_groups` that compute.
struct Tiling {
  int head_dim;
  int queries;  // per tile
  int keys;
  int warp_groups;
  int stages;
  double step_us;  // estimated for an H100: one tile of queries against one of keys
  Scores scores = Scores::plain;

  [[nodiscard]] constexpr bool is_general() const { return scores != Scores::plain; }
};

// Each computing warp group owns 64 queries.
inline constexpr auto forward_tilings = std::to_array<Tiling>({
    // head_dim, queries, keys, warp_groups, stages, step_us
    {64, 128, 128, 2, 4, 1.03},
    {64, 192, 128, 3, 4, 1.42},
    {128, 128, 128, 2, 2, 1.45},
    {64, 128, 128, 2, 4, 1.3, Scores::general},
    {128, 128, 128, 2, 2, 1.7, Scores::general},
    {64, 128, 128, 2, 4, 1.7, Scores::biased},
    {128, 128, 128, 2, 2, 2.1, Scores::biased},
});

// Each computing warp group owns 64 keys.
inline constexpr auto backward_tilings = std::to_array<Tiling>({
    {64, 128, 128, 2, 2, 2.2},
    {128, 64, 128, 2, 3, 1.95},
    {64, 128, 128, 2, 2, 3.4, Scores::general},
    {128, 64, 128, 2, 3, 2.5, Scores::general},
    {64, 128, 128, 2, 2, 4.2, Scores::biased},
    {128, 64, 128, 2, 2, 3.0, Scores::biased},
});

constexpr int block_size(const Tiling& tiling) { return 128 * (tiling.warp_groups + 1); }

// A block starts with an equal share of 512 registers a lane, in multiples of 8, and then deals them anew.
constexpr int loader_registers(const Tiling& tiling) { return tiling.warp_groups == 2 ? 24 : 32; }
constexpr int worker_registers(const Tiling& tiling) {
  const int groups = tiling.warp_groups + 1;
  return ((512 / groups / 8 * 8 * groups) - loader_registers(tiling)) / tiling.warp_groups;
}

// As in "hopper_fmha_fwd_bf16_d128_q128".
inline std::string kernel_name(std::string_view job, DataType dtype, const Tiling& tiling) {
  std::string name = "hopper_";
  name.append(job).append("_").append(name_of(dtype));
  name.append("_d")
      .append(std::to_string(tiling.head_dim))
      .append("_q")
      .append(std::to_string(tiling.queries));
  if (tiling.is_general()) name.append("_").append(scores_names[static_cast<size_t>(tiling.scores)]);
  return name;
}

inline constexpr std::string_view forward_job = "fmha_fwd";
inline constexpr std::string_view backward_job = "fmha_bwd";
inline constexpr std::string_view prepare_rows_job = "fmha_prepare_rows";
inline constexpr std::string_view finish_rows_job = "fmha_finish_rows";
inline constexpr std::string_view repack_kernel = "hopper_repack";
inline constexpr std::string_view reset_tickets_kernel = "hopper_reset_tickets";
inline constexpr std::string_view pack_mask_kernel = "hopper_pack_mask";

}  // namespace ck::hopper
