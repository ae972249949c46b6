#pragma once

#include <vector>

#include "base/workspace.hpp"
#include "kernels/hopper/feature_arguments.hpp"
#include "kernels/hopper/gpu_queue.hpp"
#include "ops/fmha/problem.hpp"

namespace ck::hopper {

bool has_mappable_bias(const fmha::Problem& problem);
bool batch_shares_bias(const fmha::Problem& problem);

// The workspace and the launches that a problem's features add around the main kernel.
class FeaturePasses {
 public:
  // Of what it reserves, the sums of DBIAS must be zero when the main kernel starts.
  FeaturePasses(const fmha::Problem& problem, const Target& target, WorkspaceLayout& workspace);

  void report_before(std::vector<Launch>& launches) const;
  void report_after(std::vector<Launch>& launches) const;

  [[nodiscard]] FeatureArguments arguments(const Bindings& bindings) const;
  // For boxes of `queries` rows.
  [[nodiscard]] tile::TensorMapLayout bias_layout(const Bindings& bindings, int queries) const;
  void run_before(const FeatureArguments& args, const GpuQueue& queue) const;
  void run_after(const FeatureArguments& args, fmha::RowStatistic lse, fmha::RowStatistic row_dots,
                 const GpuQueue& queue) const;

 private:
  [[nodiscard]] bool uses(int slot) const { return problem_.tensors[slot].use != CK_USE_UNUSED; }
  [[nodiscard]] bool is_transposed() const { return problem_.pass == fmha::Pass::backward; }
  [[nodiscard]] ScoreShape stored_shape(int slot) const;
  [[nodiscard]] ScoreShape mask_shape() const;

  const fmha::Problem& problem_;
  WorkspaceLayout::Part<uint32_t> mask_words_;
  WorkspaceLayout::Part<float> dbias_sums_;
  // A launch that the problem doesn't need has an empty grid.
  Launch pack_mask_;
  Launch randval_;
  Launch round_dbias_;
  Launch sink_gradient_;
};

}  // namespace ck::hopper
