#include <optional>

#include "kernels/hopper/feature_passes.hpp"
#include "kernels/hopper/fmha_arguments.hpp"
#include "kernels/hopper/fmha_schedules.hpp"
#include "kernels/hopper/staged_tensor.hpp"

namespace ck::hopper {
namespace {

class ForwardSchedule final : public Schedule {
 public:
  ForwardSchedule(const Instance& instance, const fmha::Problem& problem, const Target& target)
      : problem_(problem),
        tiling_(instance.tiling),
        order_(TileOrder::make(problem.shape.batch * problem.shape.heads_q,
                               ceil_div(problem.shape.seqlen_q, tiling_.queries),
                               tiles_to_even_out(problem, target))),
        features_(problem, target, layout_) {
    launches = {persistent_launch(instance, order_, target)};
    if (order_.size() == 0) return;
    for (const StagedTensor* input : {&q_, &k_, &v_}) input->report(launches);
    features_.report_before(launches);
    // A few rounds of equal tiles are dealt in turn, which saves a launch. Tickets also let the other blocks
    // take over from one that has to wait for a multiprocessor.
    if (order_.size() > (order_.last_heads > 0 ? 1 : 8) * target.compute_units) {
      tickets_ = layout_.reserve<int>(1);
      launches.push_back(reset_);
    }
    o_.report(launches);
    features_.side_passes().report(launches);
    workspace_bytes = layout_.bytes();
  }

  void run(const Bindings& bindings, Device& device, void* stream) const override {
    if (order_.size() == 0) return;
    const GpuQueue queue(device, stream);
    const fmha::Arguments given = problem_.arguments(bindings);
    ForwardArguments arguments{.q = q_.map(bindings, queue, tiling_.queries),
                               .k = k_.map(bindings, queue, tiling_.keys),
                               .v = v_.map(bindings, queue, tiling_.keys),
                               .o = o_.map(bindings, queue, rows_per_store),
                               .lse = given.lse,
                               .shape = given.shape,
                               .visibility = given.visibility,
                               .scale_log2 = given.scale_log2,
                               .order = order_,
                               .tickets = tickets_ ? tickets_->in(bindings.workspace) : nullptr,
                               .features = features_.arguments(bindings)};
    if (tiling_.scores == Scores::biased) {
      arguments.features.bias_map =
          queue.encode(features_.bias_layout(bindings, tiling_.queries / tiling_.warp_groups));
    }
    q_.repack(bindings, queue);
    k_.repack(bindings, queue);
    v_.repack(bindings, queue, arguments.features.given.mask, given.shape);
    features_.run_before(arguments.features, queue);
    if (tickets_) queue.launch(reset_, arguments.tickets);
    queue.launch(launches.front(), arguments);
    o_.repack(bindings, queue);
    features_.side_passes().run(bindings, {}, device, stream);
  }

 private:
  const fmha::Problem& problem_;
  Tiling tiling_;
  TileOrder order_;
  WorkspaceLayout layout_;
  FeaturePasses features_;
  StagedTensor q_{problem_, CK_FMHA_Q, layout_};
  StagedTensor k_{problem_, CK_FMHA_K, layout_};
  StagedTensor v_{problem_, CK_FMHA_V, layout_, problem_.has_mask_tensor};
  StagedTensor o_{problem_, CK_FMHA_O, layout_};
  std::optional<WorkspaceLayout::Part<int>> tickets_;
  Launch reset_{reset_tickets_kernel};
};

}  // namespace

std::unique_ptr<Schedule> schedule_forward(const Instance& instance, const fmha::Problem& problem,
                                           const Target& target) {
  return std::make_unique<ForwardSchedule>(instance, problem, target);
}

}  // namespace ck::hopper
