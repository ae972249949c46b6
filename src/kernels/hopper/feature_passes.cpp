#include "kernels/hopper/feature_passes.hpp"

#include <algorithm>
#include <utility>

#include "kernels/hopper/fmha_arguments.hpp"
#include "kernels/hopper/fmha_instances.hpp"
#include "kernels/portable/enqueue.hpp"
#include "ops/fmha/score_layout.hpp"

namespace ck::hopper {
namespace {

using fmha::ScoreShape;

// A packed MASK's rows of words, tile by tile.
ScoreShape in_tiles(const ScoreShape& mask) {
  return {mask[0], mask[1], ceil_div(mask[3], PackedMask::columns_per_tile), mask[2]};
}

ScoreShape dbias_shape(const fmha::Problem& problem) {
  return fmha::stored_shape(problem.tensors[CK_FMHA_DBIAS].desc);
}

ScoreShape in_blocks(const ScoreShape& dbias) {
  return {dbias[0], dbias[1], ceil_div(dbias[3], BlockedSums::block_keys),
          ceil_div(dbias[2], BlockedSums::block_queries)};
}

int64_t blocked_floats(const fmha::Problem& problem) {
  return fmha::entries_of(in_blocks(dbias_shape(problem))) * BlockedSums::block_floats;
}

}  // namespace

bool has_blocked_dbias(const fmha::Problem& problem) {
  const int64_t floats = problem.tensors[CK_FMHA_DBIAS].desc.element_count();
  return problem.uses(CK_FMHA_DBIAS) && blocked_floats(problem) <= floats + (floats / 8);
}

bool has_mask_to_read(const fmha::Problem& problem) {
  return problem.uses(CK_FMHA_MASK) && problem.tensors[CK_FMHA_MASK].desc.element_count() > 0;
}

bool batch_shares_bias(const fmha::Problem& problem) {
  return problem.spec.algorithm.bias == fmha::BiasKind::elementwise && !problem.is_packed() &&
         problem.shape.batch > 1 && problem.tensors[CK_FMHA_BIAS].desc.strides[0] == 0;
}

int heads_sharing_bias(const fmha::Problem& problem) {
  constexpr int most = 8;  // each has its own keys and values in the cache
  return batch_shares_bias(problem) ? std::min(problem.shape.batch, most) : 1;
}

FeaturePasses::FeaturePasses(const fmha::Problem& problem, const Target& target, WorkspaceLayout& workspace)
    : problem_(problem),
      pack_mask_{pack_mask_kernel, {0, 1, 1}, streaming_block_size},
      round_blocks_{round_blocks_kernel, {0, 1, 1}, streaming_block_size},
      side_passes_(problem, target, workspace, has_blocked_dbias(problem)) {
  if (has_blocked_dbias(problem)) {
    dbias_blocks_ = workspace.reserve<float>(blocked_floats(problem));
    round_blocks_.grid[0] =
        portable::striding_grid(ceil_div(blocked_floats(problem), 32 * streaming_block_size), target);
  }
  if (!has_mask_to_read(problem)) return;
  const auto [batches, heads, rows, columns] = mask_shape();
  constexpr int side = PackedMask::columns_per_tile;
  pack_mask_.grid[0] = portable::striding_grid(
      int64_t{batches} * heads * ceil_div(rows, side) * ceil_div(columns, side), target);
  mask_words_ =
      workspace.reserve<uint32_t>(fmha::entries_of(in_tiles(mask_shape())) * PackedMask::words_per_row);
}

void FeaturePasses::report_before(std::vector<Launch>& launches) const {
  if (pack_mask_.grid[0] > 0) launches.push_back(pack_mask_);
}

void FeaturePasses::report_after(std::vector<Launch>& launches) const {
  if (round_blocks_.grid[0] > 0) launches.push_back(round_blocks_);
  side_passes_.report(launches);
}

FeatureArguments FeaturePasses::arguments(const StagedBias& bias, const Bindings& bindings,
                                          const GpuQueue& queue) const {
  FeatureArguments args;
  args.given = problem_.features(bindings);
  if (args.given.cap.is_on()) args.gentle_cap = GentleCap::of(args.given.cap);
  args.has_bias_map = bias.has_tiles();
  if (args.has_bias_map) args.bias_map = bias.map(bindings, queue);
  if (pack_mask_.grid[0] > 0) {
    const ScoreShape tiles = in_tiles(mask_shape());
    const auto [words, batch, head, tile, row] =
        fmha::dense_scores(nullptr, tiles, PackedMask::words_per_row);
    args.mask = {mask_words_.in(bindings.workspace), batch, head, tile, row, tiles[2], tiles[3]};
  }
  args.dbias_blocks = dbias_blocks(bindings);
  args.dbias_sums = side_passes_.dbias_sums(bindings);
  return args;
}

void FeaturePasses::run_before(const FeatureArguments& args, const GpuQueue& queue) const {
  fmha::ScoreTensor mask = args.given.mask;
  if (is_transposed()) std::swap(mask.query_stride, mask.key_stride);
  queue.launch(pack_mask_, PackMaskArguments{mask, mask_shape(), args.mask});
}

void FeaturePasses::run_after(const Bindings& bindings, const fmha::RowStatistic& row_dots, Device& device,
                              void* stream) const {
  if (round_blocks_.grid[0] > 0) {
    GpuQueue(device, stream)
        .launch(round_blocks_, RoundBlocksArguments{dbias_blocks(bindings), problem_.features(bindings).dbias,
                                                    dbias_shape(problem_), problem_.bias_dtype});
  }
  side_passes_.run(bindings, row_dots, device, stream);
}

BlockedSums FeaturePasses::dbias_blocks(const Bindings& bindings) const {
  if (round_blocks_.grid[0] == 0) return {};
  const ScoreShape blocks = in_blocks(dbias_shape(problem_));
  const fmha::ScoreTensor dense = fmha::dense_scores(nullptr, blocks);
  return {dbias_blocks_.in(bindings.workspace), dense.batch_stride, dense.head_stride, blocks[2], blocks[3]};
}

ScoreShape FeaturePasses::mask_shape() const {
  ScoreShape shape = fmha::stored_shape(problem_.tensors[CK_FMHA_MASK].desc);
  if (is_transposed()) std::swap(shape[2], shape[3]);
  return shape;
}

}  // namespace ck::hopper
