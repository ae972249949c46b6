#pragma once

#include <vector>

#include "base/workspace.hpp"
#include "kernels/hopper/feature_arguments.hpp"
#include "kernels/hopper/gpu_queue.hpp"
#include "kernels/portable/fmha_side_passes.hpp"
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

  [[nodiscard]] FeatureArguments arguments(const Bindings& bindings) const;
  // For boxes of `queries` rows.
  [[nodiscard]] tile::TensorMapLayout bias_layout(const Bindings& bindings, int queries) const;
  void run_before(const FeatureArguments& args, const GpuQueue& queue) const;

  // They come last.
  [[nodiscard]] const portable::SidePasses& side_passes() const { return side_passes_; }

 private:
  [[nodiscard]] bool is_transposed() const { return problem_.pass == fmha::Pass::backward; }
  [[nodiscard]] fmha::ScoreShape mask_shape() const;

  const fmha::Problem& problem_;
  WorkspaceLayout::Part<uint32_t> mask_words_;
  Launch pack_mask_;  // with an empty grid where there is no MASK
  portable::SidePasses side_passes_;
};

}  // namespace ck::hopper
