#include "kernels/portable/fmha_schedule.hpp"

#include <algorithm>

#include "base/workspace.hpp"
#include "kernels/portable/enqueue.hpp"
#include "kernels/portable/fmha_arguments.hpp"
#include "kernels/portable/fmha_covered_queries.hpp"
#include "kernels/portable/fmha_key_split.hpp"
#include "kernels/portable/fmha_owner_grid.hpp"
#include "kernels/portable/fmha_shared_keys.hpp"
#include "kernels/portable/fmha_side_arguments.hpp"
#include "kernels/portable/fmha_side_passes.hpp"
#include "kernels/portable/grid.hpp"
#include "kernels/portable/required_grid.hpp"
#include "ops/fmha/query_rows.hpp"

namespace ck::portable {
namespace {

using fmha::Pass;

Blocks query_blocks(const Stage& stage, const fmha::Problem& problem, int heads_per_tile = 1) {
  const fmha::Shape& shape = problem.shape;
  return {ceil_div(covered_queries(problem) * heads_per_tile, stage.tiling.queries),
          shape.heads_q / heads_per_tile, shape.batch};
}

OwnerGrid owner_grid(const Stage& stage, const fmha::Problem& problem, const Target& target) {
  return choose_owner_grid(query_blocks(stage, problem), stage.tiling, problem, target);
}

class FmhaSchedule final : public Schedule {
 public:
  FmhaSchedule(const Stages& stages, const fmha::Problem& problem, const Target& target)
      : problem_(problem),
        is_ordered_(stages.query_gradients && problem.spec.algorithm.is_deterministic),
        owners_(is_ordered_ ? owner_grid(*stages.query_gradients, problem, target) : OwnerGrid{}),
        side_passes_(problem, target, layout_, /*leaves_dbias=*/false, owners_.sums) {
    if (problem.pass == Pass::backward) {
      dq_acc_ = fmha::reserve_rows(problem, problem.shape.hdim_q, layout_);
      d_ = fmha::reserve_rows(problem, 1, layout_);
    }
    const int shares = stages.merge ? choose_key_shares(problem, stages.main.tiling, target).count : 1;
    if (stages.merge) shared_keys_.emplace(problem, target, shares, stages.merge->kernel, layout_);
    workspace_bytes = layout_.bytes();

    const Step main = step_of(stages.main, main_blocks(stages, problem), shares);
    launches = {main.launch};
    side_passes_.report_clearing(launches);
    if (stages.row_dots) add(step_of(*stages.row_dots, query_blocks(*stages.row_dots, problem)));
    steps_.push_back(main);
    steps_.back().leaves_dq = steps_.back().leaves_dbias = is_ordered_;
    if (stages.query_gradients && is_ordered_) add_query_gradients(*stages.query_gradients);
    if (stages.convert_dq) add(step_of(*stages.convert_dq, query_blocks(*stages.convert_dq, problem)));
    if (shared_keys_) shared_keys_->report(launches);
    side_passes_.report(launches);
  }

  void run(const Bindings& bindings, Device& device, void* stream) const override {
    const KernelArguments common = arguments(bindings);
    side_passes_.clear_dbias_sums(bindings, device, stream);
    for (const Step& step : steps_) {
      KernelArguments own = common;
      own.blocks = step.blocks;
      own.split.shares = FastDivisor(step.key_shares);
      if (step.leaves_dq) own.dq_acc.data = nullptr;
      if (step.leaves_dbias) own.dbias_sums.data = nullptr;
      enqueue(step.launch, own, device, stream);
    }
    if (shared_keys_) shared_keys_->merge(common, device, stream);
    side_passes_.run(bindings, common.d, device, stream);
  }

 private:
  struct Step {
    Launch launch;
    std::array<int, 3> blocks;
    int key_shares;
    bool leaves_dq = false;  // to another step
    bool leaves_dbias = false;
  };

  static Step step_of(const Stage& stage, Blocks blocks, int key_shares = 1) {
    blocks[0] *= key_shares;
    return {{stage.kernel, required_grid(blocks, stage.block_size), static_cast<uint32_t>(stage.block_size)},
            {static_cast<int>(blocks[0]), static_cast<int>(blocks[1]), static_cast<int>(blocks[2])},
            key_shares};
  }

  void add(const Step& step) {
    steps_.push_back(step);
    launches.push_back(step.launch);
  }

  void add_query_gradients(const Stage& stage) {
    add(step_of(stage, owners_.blocks, owners_.key_shares));
    if (!owners_.leaves_dq) return;
    steps_.back().leaves_dq = true;
    add(step_of(stage, query_blocks(stage, problem_)));
    steps_.back().leaves_dbias = true;
  }

  [[nodiscard]] KernelArguments arguments(const Bindings& bindings) const {
    KernelArguments args{problem_.arguments(bindings),
                         {},
                         problem_.features(bindings),
                         side_passes_.dbias_sums(bindings),
                         shared_keys_ ? shared_keys_->split(bindings.workspace) : KeySplit{}};
    if (problem_.pass == Pass::backward) {
      args.dq_acc = fmha::rows_at(problem_, dq_acc_.in(bindings.workspace), args.shape.hdim_q);
      args.d = fmha::statistic_at(problem_, d_.in(bindings.workspace));
    }
    return args;
  }

  const fmha::Problem& problem_;
  bool is_ordered_;
  OwnerGrid owners_;
  WorkspaceLayout layout_;
  SidePasses side_passes_;
  WorkspaceLayout::Part<float> dq_acc_;
  WorkspaceLayout::Part<float> d_;
  std::optional<SharedKeys> shared_keys_;
  std::vector<Step> steps_;  // in the order in which they run
};

}  // namespace

// A block that owns keys loops over the query heads of their group.
Blocks main_blocks(const Stages& stages, const fmha::Problem& problem) {
  const fmha::Shape& shape = problem.shape;
  if (!problem.uses(CK_FMHA_DK))
    return query_blocks(stages.main, problem, stages.merge ? shape.group_size() : 1);
  const int keys = problem.total_k > 0 ? std::max(shape.seqlen_k, 1) : shape.seqlen_k;
  return {ceil_div(keys, stages.main.tiling.keys), shape.heads_k, shape.batch};
}

// Keys are split only among a few rounds of blocks, so that can't outgrow a grid.
bool fits_grids(const Stages& stages, const fmha::Problem& problem) {
  const auto fits = [&](const std::optional<Stage>& stage) {
    return !stage || fold_grid(query_blocks(*stage, problem), stage->block_size);
  };
  const int64_t gap_blocks = ceil_div(std::max(problem.total_q, problem.total_k), gap_positions_per_block);
  return fold_grid(main_blocks(stages, problem), stages.main.block_size) &&
         gap_blocks <= max_first_axis(side_threads) && fits(stages.row_dots) &&
         (!problem.spec.algorithm.is_deterministic || fits(stages.query_gradients));
}

std::unique_ptr<Schedule> schedule_stages(const Stages& stages, const fmha::Problem& problem,
                                          const Target& target) {
  return std::make_unique<FmhaSchedule>(stages, problem, target);
}

}  // namespace ck::portable
