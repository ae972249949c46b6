#include "kernels/hopper/feature_passes.hpp"

#include <algorithm>
#include <utility>

#include "kernels/hopper/fmha_arguments.hpp"
#include "kernels/hopper/fmha_instances.hpp"
#include "kernels/hopper/staged_tensor.hpp"
#include "ops/fmha/score_layout.hpp"

namespace ck::hopper {
namespace {

using fmha::ScoreShape;

// The strides of a contiguous tensor whose entries are `size` long, and before them its whole size.
std::array<int64_t, 5> dense_strides(const ScoreShape& shape, int64_t size) {
  std::array<int64_t, 5> strides{};
  for (int axis = 3; axis >= 0; --axis) {
    strides[axis + 1] = shape[axis] == 1 ? 0 : size;
    size *= shape[axis];
  }
  strides[0] = size;
  return strides;
}

std::array<int64_t, 5> packed_strides(const ScoreShape& mask) {
  return dense_strides({mask[0], mask[1], ceil_div(mask[3], PackedMask::columns_per_tile), mask[2]},
                       PackedMask::words_per_row);
}

}  // namespace

bool has_mappable_bias(const fmha::Problem& problem) {
  if (problem.spec.algorithm.bias != fmha::BiasKind::elementwise || problem.bias_dtype != problem.dtype())
    return false;
  const TensorDesc& bias = problem.tensors[CK_FMHA_BIAS].desc;
  const auto is_mappable = [&](int axis) {
    return bias.shape[axis] == 1 || is_mappable_stride(bias.strides[axis]);
  };
  const auto may_broadcast = [&](int axis) { return bias.strides[axis] == 0 || is_mappable(axis); };
  return bias.element_count() > 0 && problem.alignment >= tile::tensor_map_alignment && may_broadcast(0) &&
         may_broadcast(1) && is_mappable(2) && bias.strides[3] == 1;
}

bool batch_shares_bias(const fmha::Problem& problem) {
  return problem.spec.algorithm.bias == fmha::BiasKind::elementwise && problem.shape.batch > 1 &&
         problem.tensors[CK_FMHA_BIAS].desc.strides[0] == 0;
}

FeaturePasses::FeaturePasses(const fmha::Problem& problem, const Target& target, WorkspaceLayout& workspace)
    : problem_(problem),
      pack_mask_{pack_mask_kernel, {0, 1, 1}, streaming_block_size},
      side_passes_(problem, target, workspace) {
  if (!problem.uses(CK_FMHA_MASK)) return;
  const int64_t blocks =
      ceil_div(problem.tensors[CK_FMHA_MASK].desc.element_count(), 16 * streaming_block_size);
  pack_mask_.grid[0] = static_cast<uint32_t>(std::min<int64_t>(blocks, 8 * target.compute_units));
  mask_words_ = workspace.reserve<uint32_t>(packed_strides(mask_shape())[0]);
}

void FeaturePasses::report_before(std::vector<Launch>& launches) const {
  if (pack_mask_.grid[0] > 0) launches.push_back(pack_mask_);
}

FeatureArguments FeaturePasses::arguments(const Bindings& bindings) const {
  FeatureArguments args;
  args.given = problem_.features(bindings);
  args.batch_runs_first = batch_shares_bias(problem_);
  args.diagonal_offset =
      diagonal_offset(problem_.spec.algorithm.mask, problem_.shape.seqlen_q, problem_.shape.seqlen_k);
  if (problem_.uses(CK_FMHA_MASK)) {
    const auto [size, batch, head, tile, row] = packed_strides(mask_shape());
    args.mask = {mask_words_.in(bindings.workspace), batch, head, tile, row};
  }
  args.dbias_sums = side_passes_.dbias_sums(bindings);
  return args;
}

tile::TensorMapLayout FeaturePasses::bias_layout(const Bindings& bindings, int queries) const {
  const TensorDesc& bias = problem_.tensors[CK_FMHA_BIAS].desc;
  const ScoreShape shape = fmha::stored_shape(bias);
  tile::TensorMapLayout layout{.data = bindings.tensor(CK_FMHA_BIAS),
                               .dtype = bias.dtype,
                               .box = {tile::panel_row_bytes / 2, static_cast<uint32_t>(queries), 1, 1}};
  for (int axis = 0; axis < 4; ++axis) {
    layout.shape[3 - axis] = shape[axis];
    if (axis < 3)
      layout.stride_bytes[2 - axis] = shape[axis] == 1 ? tile::tensor_map_alignment : 2 * bias.strides[axis];
  }
  return layout;
}

void FeaturePasses::run_before(const FeatureArguments& args, const GpuQueue& queue) const {
  fmha::ScoreTensor mask = args.given.mask;
  if (is_transposed()) std::swap(mask.query_stride, mask.key_stride);
  queue.launch(pack_mask_, PackMaskArguments{mask, mask_shape(), args.mask});
}

ScoreShape FeaturePasses::mask_shape() const {
  ScoreShape shape = fmha::stored_shape(problem_.tensors[CK_FMHA_MASK].desc);
  if (is_transposed()) std::swap(shape[2], shape[3]);
  return shape;
}

}  // namespace ck::hopper
