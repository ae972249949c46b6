#include <optional>

#include "kernels/hopper/feature_passes.hpp"
#include "kernels/hopper/fmha_arguments.hpp"
#include "kernels/hopper/fmha_schedules.hpp"
#include "kernels/hopper/forward_sharing.hpp"
#include "kernels/hopper/staged_tensor.hpp"
#include "kernels/hopper/ticket_plan.hpp"

namespace ck::hopper {
namespace {

TicketRules rules_of(const fmha::Problem& problem, const Tiling& tiling, int shares, const Target& target) {
  return {
      .heads = problem.shape.heads_q,
      .tile_length = tiling.queries,
      .blocks_per_tile = shares,
      .order = {.abreast = heads_sharing_bias(problem), .last_tiles = tiles_to_even_out(problem, target)}};
}

class ForwardSchedule final : public Schedule {
 public:
  ForwardSchedule(const Instance& instance, const fmha::Problem& problem, const Target& target)
      : problem_(problem),
        tiling_(instance.tiling),
        shares_(choose_forward_shares(problem, tiling_, target.compute_units).count),
        tickets_(problem, rules_of(problem, tiling_, shares_, target), layout_),
        bias_(problem, tiling_, layout_),
        features_(problem, target, layout_),
        shared_keys_(problem, target, shares_, instance.merge, layout_) {
    if (shares_ == 1) o_.emplace(problem, CK_FMHA_O, layout_);
    launches = {tickets_.persistent_launch(instance.main, tiling_, target)};
    if (has_queries()) {
      repack_of(nullptr, q_, k_, v_, bias_).report(launches);
      features_.report_before(launches);
      tickets_.report(launches);
      // A few rounds of equal tiles are dealt in turn, which saves a launch. A counter also lets the other
      // blocks take over from one that has to wait for a multiprocessor.
      const int rounds = tickets_.order().last_heads > 0 ? 1 : 8;
      if (!problem.is_packed() && tickets_.count().tickets > rounds * target.compute_units) {
        reset_.grid[0] = 1;
        launches.push_back(reset_);
      }
      if (problem.is_packed() || reset_.grid[0] > 0) counter_ = layout_.reserve<int>(1);
      if (o_) repack_of(nullptr, *o_).report(launches);
      shared_keys_.report(launches);
      workspace_bytes = layout_.bytes();
    }
    features_.report_after(launches);
  }

  void run(const Bindings& bindings, Device& device, void* stream) const override {
    if (has_queries()) attend(bindings, device, stream);
    features_.run_after(bindings, {}, device, stream);
  }

 private:
  [[nodiscard]] bool has_queries() const { return tickets_.count().tickets > 0; }

  // The shares of a head count as the heads of a sequence.
  void send_to_shares(ForwardArguments& args, const portable::KeySplit& split, const GpuQueue& queue) const {
    const fmha::Shape& shape = problem_.shape;
    const fmha::HeadTensor& results = split.results;
    auto* const first = static_cast<float*>(results.data);
    const auto count = [](int64_t value) { return static_cast<uint64_t>(value); };
    args.lse = {first, results.head_stride, split.floats_per_share, results.position_stride};
    args.o = queue.encode(
        {.data = first + portable::KeySplit::header_floats,
         .dtype = problem_.dtype(),
         .shape = {count(round_up(shape.hdim_v, portable::KeySplit::merged_channels)), count(shape.seqlen_q),
                   count(shares_), count(shape.batch) * shape.heads_q},
         .stride_bytes = {sizeof(float) * results.position_stride, sizeof(float) * split.floats_per_share,
                          sizeof(float) * results.head_stride},
         .box = {tile::panel_row_bytes / 2, rows_per_store, 1, 1}});
    args.features.given.sinks = {};
  }

  void attend(const Bindings& bindings, Device& device, void* stream) const {
    const GpuQueue queue(device, stream);
    const fmha::Arguments given = problem_.arguments(bindings);
    const FeatureArguments features = features_.arguments(bias_, bindings, queue);
    void* const workspace = bindings.workspace;
    const portable::KeySplit split = shared_keys_.split(workspace);
    ForwardArguments arguments{.q = q_.map(bindings, queue, tiling_.queries),
                               .k = k_.map(bindings, queue, tiling_.keys),
                               .v = v_.map(bindings, queue, tiling_.keys),
                               .o = o_ ? o_->map(bindings, queue, rows_per_store) : tile::TensorMap{},
                               .lse = given.lse,
                               .group_size = given.shape.group_size(),
                               .scale_log2 = given.scale_log2,
                               .tickets = tickets_.arguments(features.given, workspace,
                                                             counter_ ? counter_->in(workspace) : nullptr),
                               .features = features};
    if (shares_ > 1) send_to_shares(arguments, split, queue);
    repack_of(&bindings, q_, k_, v_, bias_).run(queue, features.given, problem_.shape);
    features_.run_before(features, queue);
    tickets_.list(features.given, arguments.tickets, queue);
    queue.launch(reset_, arguments.tickets.counter);
    queue.launch(launches.front(), arguments);
    if (o_) {
      repack_of(&bindings, *o_).run(queue);
    } else {
      shared_keys_.merge({given, {}, features.given, {}, split}, device, stream);
    }
  }

  const fmha::Problem& problem_;
  Tiling tiling_;
  int shares_;
  WorkspaceLayout layout_;
  TicketPlan tickets_;
  StagedBias bias_;
  FeaturePasses features_;
  portable::SharedKeys shared_keys_;
  StagedTensor q_{problem_, CK_FMHA_Q, layout_};
  StagedTensor k_{problem_, CK_FMHA_K, layout_};
  StagedTensor v_{problem_, CK_FMHA_V, layout_, problem_.has_mask_tensor};
  std::optional<StagedTensor> o_;  // unless the keys are shared
  std::optional<WorkspaceLayout::Part<int>> counter_;
  Launch reset_{reset_tickets_kernel, {0, 1, 1}};
};

}  // namespace

std::unique_ptr<Schedule> schedule_forward(const Instance& instance, const fmha::Problem& problem,
                                           const Target& target) {
  return std::make_unique<ForwardSchedule>(instance, problem, target);
}

}  // namespace ck::hopper
