#include "kernels/hopper/staged_bias.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/fmha/score_layout.hpp"
#include "tile/tensor_map.hpp"

namespace ck::hopper {
namespace {

enum Axis : uint8_t { batch, head, query, key };

int padded_keys(const TensorDesc& bias) {
  return round_up(static_cast<int>(bias.shape[key]), tile::tensor_map_alignment / sizeof(uint16_t));
}

bool is_mappable(const fmha::Problem& problem) {
  const TensorDesc& bias = problem.tensors[CK_FMHA_BIAS].desc;
  const auto is_mappable_axis = [&](Axis axis) {
    return fmha::stored_shape(bias)[axis] == 1 || tile::is_mappable_stride(bias.strides[axis]);
  };
  return problem.alignment >= tile::tensor_map_alignment && bias.strides[key] == 1 &&
         std::ranges::all_of(std::array{batch, head, query}, is_mappable_axis);
}

// Speed is not worth a copy that might not fit, nor one of a bias by distance, whose rows overlap.
bool is_cheap_to_pack(const TensorDesc& bias) {
  constexpr double most_entries = 1 << 29;
  const fmha::ScoreShape shape = fmha::stored_shape(bias);
  double rows = 1;
  double span = 1;
  for (const Axis axis : {batch, head, query, key}) {
    if (axis != key) rows *= shape[axis];
    span += std::abs(static_cast<double>(bias.strides[axis])) * (shape[axis] - 1);
  }
  return rows * shape[key] <= span && rows * padded_keys(bias) <= most_entries;
}

}  // namespace

bool has_bias_for_tiles(const fmha::Problem& problem) {
  if (problem.spec.algorithm.bias != fmha::BiasKind::elementwise || problem.bias_dtype != problem.dtype())
    return false;
  const TensorDesc& bias = problem.tensors[CK_FMHA_BIAS].desc;
  const fmha::ScoreShape stored = fmha::stored_shape(bias);
  return bias.element_count() > 0 && stored[query] == bias.shape[query] && stored[key] == bias.shape[key] &&
         (is_mappable(problem) || is_cheap_to_pack(bias));
}

BiasRoute bias_route(const fmha::Problem& problem, const Tiling& tiling) {
  if (problem.spec.algorithm.bias != fmha::BiasKind::elementwise) return BiasRoute::none;
  if (!tiling.has_bias_tiles() || !has_bias_for_tiles(problem)) return BiasRoute::by_lanes;
  if (is_mappable(problem)) return BiasRoute::in_place;
  return tiling.scores == Scores::biased ? BiasRoute::packed : BiasRoute::by_lanes;
}

StagedBias::StagedBias(const fmha::Problem& problem, const Tiling& tiling, WorkspaceLayout& workspace)
    : problem_(problem),
      route_(bias_route(problem, tiling)),
      box_rows_(problem.pass == fmha::Pass::forward ? tiling.queries / tiling.warp_groups : tiling.queries) {
  if (route_ == BiasRoute::packed)
    packed_ =
        workspace.reserve<uint16_t>(fmha::stored_shape(desc_)[batch] * packed_view(nullptr).batch_stride);
}

void StagedBias::add_to(Repack& repack, const Bindings* bindings) const {
  if (route_ != BiasRoute::packed) return;
  const fmha::ScoreShape shape = fmha::stored_shape(desc_);
  repack.add({.from = callers_view(bindings != nullptr ? bindings->tensor(CK_FMHA_BIAS) : nullptr),
              .to = packed_view(bindings != nullptr ? packed_.in(bindings->workspace) : nullptr),
              .batches = shape[batch],
              .positions = shape[query],
              .heads = shape[head],
              .channels = shape[key],
              .padded_channels = padded_keys(desc_),
              .alignment = static_cast<int>(problem_.alignment)});
}

tile::TensorMap StagedBias::map(const Bindings& bindings, const GpuQueue& queue) const {
  const fmha::HeadTensor bias = route_ == BiasRoute::packed ? packed_view(packed_.in(bindings.workspace))
                                                            : callers_view(bindings.tensor(CK_FMHA_BIAS));
  const fmha::ScoreShape shape = fmha::stored_shape(desc_);
  const auto length = [&](Axis axis) { return static_cast<uint64_t>(shape[axis]); };
  const auto bytes = [&](Axis axis, int64_t stride) -> uint64_t {
    return shape[axis] == 1 ? tile::tensor_map_alignment : sizeof(uint16_t) * stride;
  };
  return queue.encode({.data = bias.data,
                       .dtype = desc_.dtype,
                       .shape = {length(key), length(query), length(head), length(batch)},
                       .stride_bytes = {bytes(query, bias.position_stride), bytes(head, bias.head_stride),
                                        bytes(batch, bias.batch_stride)},
                       .box = {tile::panel_row_bytes / 2, static_cast<uint32_t>(box_rows_), 1, 1}});
}

fmha::HeadTensor StagedBias::callers_view(void* data) const {
  const auto& strides = desc_.strides;
  return {data, strides[batch], strides[query], strides[head], strides[key]};
}

fmha::HeadTensor StagedBias::packed_view(void* data) const {
  const int64_t head_stride = desc_.shape[query] * padded_keys(desc_);
  return {data, fmha::stored_shape(desc_)[head] * head_stride, padded_keys(desc_), head_stride, 1};
}

}  // namespace ck::hopper
