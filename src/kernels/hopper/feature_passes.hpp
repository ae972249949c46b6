#pragma once

#include <vector>

#include "base/workspace.hpp"
#include "kernels/hopper/feature_arguments.hpp"
#include "kernels/hopper/gpu_queue.hpp"
#include "kernels/hopper/staged_bias.hpp"
#include "kernels/portable/fmha_side_passes.hpp"
#include "ops/fmha/problem.hpp"

namespace ck::hopper {

// An empty one may be null.
bool has_mask_to_read(const fmha::Problem& problem);
// Whether DBIAS is summed in blocks: where padding to them costs little.
bool has_blocked_dbias(const fmha::Problem& problem);
bool batch_shares_bias(const fmha::Problem& problem);

// How many heads should go out together, so that they find a shared bias in the L2 cache.
int heads_sharing_bias(const fmha::Problem& problem);

// The workspace and the launches that a problem's features add around the main kernel.
class FeaturePasses {
 public:
  // Of what it reserves, the sums of DBIAS must be zero when the main kernel starts.
  FeaturePasses(const fmha::Problem& problem, const Target& target, WorkspaceLayout& workspace);

  void report_before(std::vector<Launch>& launches) const;
  void report_after(std::vector<Launch>& launches) const;

  [[nodiscard]] FeatureArguments arguments(const StagedBias& bias, const Bindings& bindings,
                                           const GpuQueue& queue) const;
  void run_before(const FeatureArguments& args, const GpuQueue& queue) const;

  // These come last in an execution. `row_dots` is D, for DSINKS.
  void run_after(const Bindings& bindings, const fmha::RowStatistic& row_dots, Device& device,
                 void* stream) const;

 private:
  [[nodiscard]] bool is_transposed() const { return problem_.pass != fmha::Pass::forward; }
  [[nodiscard]] fmha::ScoreShape mask_shape() const;
  [[nodiscard]] BlockedSums dbias_blocks(const Bindings& bindings) const;

  const fmha::Problem& problem_;
  WorkspaceLayout::Part<uint32_t> mask_words_;
  WorkspaceLayout::Part<float> dbias_blocks_;
  // A launch that the problem doesn't need has an empty grid.
  Launch pack_mask_;
  Launch round_blocks_;
  portable::SidePasses side_passes_;
};

}  // namespace ck::hopper
