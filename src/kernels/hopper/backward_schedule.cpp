#include <algorithm>
#include <numeric>

#include "kernels/hopper/backward_rules.hpp"
#include "kernels/hopper/backward_sharing.hpp"
#include "kernels/hopper/feature_passes.hpp"
#include "kernels/hopper/fmha_arguments.hpp"
#include "kernels/hopper/fmha_schedules.hpp"
#include "kernels/hopper/staged_tensor.hpp"
#include "kernels/hopper/ticket_plan.hpp"

namespace ck::hopper {
namespace {

using fmha::Pass;

// The rows of one side. Packed sequences count as one.
struct Side {
  int batches;
  int heads;
  int length;

  static Side of(const fmha::Problem& problem, int heads, int length, int64_t total) {
    return problem.is_packed() ? Side{1, heads, static_cast<int>(total)}
                               : Side{problem.shape.batch, heads, length};
  }

  [[nodiscard]] int64_t rows() const { return int64_t{batches} * heads * length; }
  [[nodiscard]] int64_t batch_stride() const { return batches > 1 ? int64_t{heads} * length : 0; }
};

// A gradient's fp32 sums in the workspace, if it needs them.
class SumsPart {
 public:
  SumsPart(Side side, int channels, bool is_needed, WorkspaceLayout& workspace)
      : side_(side),
        channels_(channels),
        part_(workspace.reserve<float>(is_needed ? side.rows() * slabs() * slab_columns : 0)) {}

  [[nodiscard]] GradientSums in(void* workspace, const fmha::HeadTensor& rounded, float scale = 1) const {
    return {part_.in(workspace),
            side_.batch_stride() * slabs() * slab_columns,
            slabs(),
            side_.length,
            rounded,
            channels_,
            scale};
  }

 private:
  [[nodiscard]] int slabs() const { return ceil_div(channels_, slab_columns); }

  Side side_;
  int channels_;
  WorkspaceLayout::Part<float> part_;
};

// For fmha_bwd, and for its middle stage, whose caller brings D and DQ_ACC.
class BackwardSchedule final : public Schedule {
 public:
  BackwardSchedule(const Instance& instance, const fmha::Problem& problem, const Target& target)
      : problem_(problem),
        tiling_(instance.tiling),
        rules_(backward_rules(problem, tiling_, in_clusters(target, tiling_))),
        features_(problem, target, layout_),
        prepare_(prepare_launch(instance, target)),
        finish_(finish_launch(instance, target)) {
    launches = {main_launch(instance, target)};
    inputs().report(launches);
    tickets_.report(launches);
    launches.push_back(prepare_);
    features_.report_before(launches);
    if (finish_.grid[0] > 0) launches.push_back(finish_);
    outputs().report(launches);
    features_.report_after(launches);
    workspace_bytes = layout_.bytes();
  }

  void run(const Bindings& bindings, Device& device, void* stream) const override {
    const GpuQueue queue(device, stream);
    const BackwardArguments args = arguments(bindings, queue);
    const LeftShares shares{args.rows, args.tickets, blocks_per_share()};
    const LeftShares summed = may_sum_dq() ? shares : LeftShares{};
    inputs(&bindings).run(queue);
    tickets_.list(args.features.given, args.tickets, queue);
    queue.launch(prepare_, PrepareArguments{shares, args.tickets.counter, cleared_chunks_});
    features_.run_before(args.features, queue);
    queue.launch(launches.front(), args);
    queue.launch(finish_, FinishArguments{summed, {args.dk_sums, args.dv_sums}, keys_.batches, keys_.heads});
    outputs(&bindings).run(queue);
    features_.run_after(bindings, args.rows.row_dots, device, stream);
  }

 private:
  template <class Element>
  using Part = WorkspaceLayout::Part<Element>;

  [[nodiscard]] bool is_whole_pass() const { return problem_.pass == Pass::backward; }
  [[nodiscard]] int most_keys_without_sums() const {
    return is_whole_pass() && can_write_dq(tiling_) ? tiling_.keys : 0;
  }
  // Packed sequences can be of either kind, whatever length was declared.
  [[nodiscard]] bool may_write_dq() const {
    return problem_.is_packed() ? most_keys_without_sums() > 0
                                : !sums_dq(shape_.seqlen_k, most_keys_without_sums());
  }
  [[nodiscard]] bool may_sum_dq() const {
    return is_whole_pass() && (problem_.is_packed() || !may_write_dq());
  }
  [[nodiscard]] bool shares_tiles() const { return rules_.blocks_per_tile > 1; }
  [[nodiscard]] Repack inputs(const Bindings* bindings = nullptr) const {
    return repack_of(bindings, q_, k_, v_, o_, d_o_, bias_);
  }
  [[nodiscard]] Repack outputs(const Bindings* bindings = nullptr) const {
    return repack_of(bindings, dq_, dk_, dv_);
  }

  [[nodiscard]] int runs_per_head() const { return ceil_div(std::max(shape_.seqlen_q, 1), chore_queries); }

  // One for each run of rows in a share, as far as an int can count them.
  [[nodiscard]] int blocks_per_share() const {
    if (!is_whole_pass()) return 0;
    const int turns = ceil_div(runs_per_head(), std::max(tickets_.order().ranks, 1));
    return static_cast<int>(std::min<int64_t>(int64_t{turns} * shape_.group_size(),
                                              most_tickets / std::max(tickets_.count().tickets, 1)));
  }

  // Where a head has more shares than runs of queries, blocks stride over the empty ones. The stride must
  // not bring a block to the same share of every head.
  [[nodiscard]] int64_t blocks_for(int shares, const Target& target) const {
    const int ranks = std::max(tickets_.order().ranks, 1);
    const int64_t all = int64_t{shares} * blocks_per_share();
    int64_t blocks =
        std::max<int64_t>(ceil_div(all * std::min(runs_per_head(), ranks), ranks), 4 * target.compute_units);
    while (blocks < all && std::gcd(blocks, ranks) > 1) ++blocks;
    return std::min(blocks, all);
  }

  [[nodiscard]] Launch main_launch(const Instance& instance, const Target& target) const {
    Launch launch = tickets_.persistent_launch(instance.main, tiling_, in_clusters(target, tiling_));
    launch.cluster_size = cluster_size_;
    launch.grid[0] *= cluster_size_;
    return launch;
  }

  // Never empty. The main kernel starts once this one has seen all earlier launches end, and counts on that
  // for its first loads.
  [[nodiscard]] Launch prepare_launch(const Instance& instance, const Target& target) const {
    const int64_t blocks = std::max<int64_t>(blocks_for(tickets_.count().chores.lead, target),
                                             ceil_div(cleared_chunks_, 16 * streaming_block_size));
    return {instance.prepare_rows, {static_cast<uint32_t>(blocks), 1, 1}, streaming_block_size};
  }

  [[nodiscard]] Launch finish_launch(const Instance& instance, const Target& target) const {
    const int64_t blocks =
        std::max<int64_t>(may_sum_dq() ? blocks_for(tickets_.count().chores.lag, target) : 0,
                          shares_tiles() ? ceil_div(keys_.rows(), chore_queries) : 0);
    return {instance.finish_rows,
            {static_cast<uint32_t>(blocks), shares_tiles() ? 3U : 1U, 1},
            streaming_block_size};
  }

  [[nodiscard]] BackwardArguments arguments(const Bindings& bindings, const GpuQueue& queue) const {
    const fmha::Arguments given = problem_.arguments(bindings);
    const FeatureArguments features = features_.arguments(bias_, bindings, queue);
    void* const workspace = bindings.workspace;
    const fmha::RowStatistic own_row_dots{row_dots_.in(workspace), queries_.batch_stride(), queries_.length,
                                          1};
    return {.q = q_.map(bindings, queue, tiling_.queries),
            .k = k_.map(bindings, queue, tiling_.keys / cluster_size_),
            .v = v_.map(bindings, queue, tiling_.keys / cluster_size_),
            .o = o_.map(bindings, queue, tiling_.queries),
            .d_o = d_o_.map(bindings, queue, tiling_.queries),
            .dk = dk_.map(bindings, queue, rows_per_store),
            .dv = dv_.map(bindings, queue, rows_per_store),
            .dq = (may_write_dq() ? dq_ : dq_acc_).map(bindings, queue, slab_rows),
            .adds_to_dq_acc = !is_whole_pass(),
            .scale = given.scale,
            .scale_log2 = given.scale_log2,
            .rows = {.o = o_.view(bindings),
                     .d_o = d_o_.view(bindings),
                     .lse = given.lse,
                     .dlse = features.given.dlse,
                     .row_dots = is_whole_pass() ? own_row_dots : given.d,
                     .hdim_v = shape_.hdim_v,
                     .group_size = shape_.group_size(),
                     .dq = dq_sums_.in(workspace, dq_.view(bindings), given.scale),
                     .most_keys_without_sums = most_keys_without_sums()},
            .blocks_per_tile = rules_.blocks_per_tile,
            .dk_sums = dk_sums_.in(workspace, dk_.view(bindings)),
            .dv_sums = dv_sums_.in(workspace, dv_.view(bindings)),
            .tickets = tickets_.arguments(features.given, workspace, counter_.in(workspace)),
            .progress = rules_.blocks_with_chores > 0 ? progress_.in(workspace) : nullptr,
            .turns = turns(workspace),
            .features = features};
  }

  // A packed sequence's tiles are numbered from where it starts, plus one for each sequence before it.
  [[nodiscard]] int64_t turn_tiles_per_head() const {
    if (!problem_.spec.algorithm.is_deterministic) return 0;
    return (queries_.length / tiling_.queries) + (problem_.is_packed() ? shape_.batch : 1);
  }

  [[nodiscard]] Turns turns(void* workspace) const {
    const int64_t tiles = turn_tiles_per_head();
    if (tiles == 0) return {};
    return {turns_.in(workspace), problem_.is_packed() ? 1 : shape_.heads_q * tiles, tiles};
  }

  const fmha::Problem& problem_;
  const fmha::Shape& shape_ = problem_.shape;
  Side queries_ = Side::of(problem_, shape_.heads_q, shape_.seqlen_q, problem_.total_q);
  Side keys_ = Side::of(problem_, shape_.heads_k, shape_.seqlen_k, problem_.total_k);
  Tiling tiling_;
  int cluster_size_ = backward_cluster_size(tiling_);
  TicketRules rules_;

  WorkspaceLayout layout_;
  // These come first, so that they are cleared as one.
  Part<int> counter_ = layout_.reserve<int>(1);
  Part<HeadProgress> progress_ = layout_.reserve<HeadProgress>(int64_t{shape_.batch} * shape_.heads_k);
  Part<int> turns_ =
      layout_.reserve<int>(turn_tiles_per_head() * queries_.batches * queries_.heads * cluster_size_);
  SumsPart dk_sums_{keys_, shape_.hdim_q, shares_tiles(), layout_};
  SumsPart dv_sums_{keys_, shape_.hdim_v, shares_tiles(), layout_};
  FeaturePasses features_;
  int64_t cleared_chunks_ = static_cast<int64_t>(ceil_div(layout_.bytes(), 16));

  TicketPlan tickets_{problem_, rules_, layout_};
  Part<float> row_dots_ = layout_.reserve<float>(is_whole_pass() ? queries_.rows() : 0);
  SumsPart dq_sums_{queries_, shape_.hdim_q, may_sum_dq(), layout_};
  StagedTensor q_{problem_, CK_FMHA_Q, layout_};
  StagedTensor k_{problem_, CK_FMHA_K, layout_};
  StagedTensor v_{problem_, CK_FMHA_V, layout_};
  StagedTensor o_{problem_, CK_FMHA_O, layout_};
  StagedTensor d_o_{problem_, CK_FMHA_DO, layout_};
  StagedTensor dq_{problem_, CK_FMHA_DQ, layout_};
  StagedTensor dk_{problem_, CK_FMHA_DK, layout_};
  StagedTensor dv_{problem_, CK_FMHA_DV, layout_};
  StagedTensor dq_acc_{problem_, CK_FMHA_DQ_ACC, layout_};
  StagedBias bias_{problem_, tiling_, layout_};

  Launch prepare_;
  Launch finish_;
};

}  // namespace

std::unique_ptr<Schedule> schedule_backward(const Instance& instance, const fmha::Problem& problem,
                                            const Target& target) {
  return std::make_unique<BackwardSchedule>(instance, problem, target);
}

}  // namespace ck::hopper
