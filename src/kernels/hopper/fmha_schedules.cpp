#include "kernels/hopper/fmha_schedules.hpp"

#include <algorithm>

#include "kernels/hopper/fmha_arguments.hpp"
#include "kernels/hopper/staged_tensor.hpp"

namespace ck::hopper {
namespace {

TileOrder order_of(int heads, int length, int tile_length, const fmha::Problem& problem,
                   const Target& target) {
  const bool tiles_differ = problem.spec.algorithm.mask != fmha::MaskKind::none;
  return TileOrder::make(problem.shape.batch * heads, ceil_div(length, tile_length), target.compute_units,
                         tiles_differ);
}

Launch persistent_launch(const Instance& instance, const TileOrder& order, const Target& target) {
  return {instance.main,
          {static_cast<uint32_t>(std::min(order.size(), target.compute_units)), 1, 1},
          static_cast<uint32_t>(block_size(instance.tiling))};
}

class ForwardSchedule final : public Schedule {
 public:
  ForwardSchedule(const Instance& instance, const fmha::Problem& problem, const Target& target)
      : problem_(problem),
        tiling_(instance.tiling),
        order_(order_of(problem.shape.heads_q, problem.shape.seqlen_q, tiling_.queries, problem, target)) {
    launches = {persistent_launch(instance, order_, target)};
    if (order_.size() == 0) return;
    for (const StagedTensor* input : {&q_, &k_, &v_}) input->report(launches);
    // Equal tiles are dealt in turn, which saves a launch.
    if (order_.last_heads > 0 && order_.size() > target.compute_units) {
      tickets_ = layout_.reserve<int>(1);
      launches.push_back(reset_);
    }
    o_.report(launches);
    workspace_bytes = layout_.bytes();
  }

  void run(const Bindings& bindings, Device& device, void* stream) const override {
    if (order_.size() == 0) return;
    const GpuQueue queue(device, stream);
    const fmha::Arguments given = problem_.arguments(bindings);
    const ForwardArguments arguments{.q = q_.map(bindings, queue, tiling_.queries),
                                     .k = k_.map(bindings, queue, tiling_.keys),
                                     .v = v_.map(bindings, queue, tiling_.keys),
                                     .o = o_.map(bindings, queue, rows_per_store),
                                     .lse = given.lse,
                                     .shape = given.shape,
                                     .visibility = given.visibility,
                                     .scale_log2 = given.scale_log2,
                                     .order = order_,
                                     .tickets = tickets_ ? tickets_->in(bindings.workspace) : nullptr};
    for (const StagedTensor* input : {&q_, &k_, &v_}) input->repack(bindings, queue);
    if (tickets_) queue.launch(reset_, arguments.tickets);
    queue.launch(launches.front(), arguments);
    o_.repack(bindings, queue);
  }

 private:
  const fmha::Problem& problem_;
  Tiling tiling_;
  TileOrder order_;
  WorkspaceLayout layout_;
  StagedTensor q_{problem_, CK_FMHA_Q, layout_};
  StagedTensor k_{problem_, CK_FMHA_K, layout_};
  StagedTensor v_{problem_, CK_FMHA_V, layout_};
  StagedTensor o_{problem_, CK_FMHA_O, layout_};
  std::optional<WorkspaceLayout::Part<int>> tickets_;
  Launch reset_{reset_tickets_kernel};
};

class BackwardSchedule final : public Schedule {
 public:
  BackwardSchedule(const Instance& instance, const fmha::Problem& problem, const Target& target)
      : problem_(problem),
        tiling_(instance.tiling),
        order_(order_of(problem.shape.heads_k, problem.shape.seqlen_k, tiling_.keys, problem, target)),
        prepare_(rows_launch(instance.prepare_rows)),
        finish_(rows_launch(instance.finish_rows)) {
    // Even without queries it resets the tickets.
    prepare_.grid[0] = std::max(prepare_.grid[0], 1U);
    launches = {persistent_launch(instance, order_, target)};
    for (const StagedTensor* input : inputs()) input->report(launches);
    launches.insert(launches.end(), {prepare_, finish_});
    for (const StagedTensor* output : outputs()) output->report(launches);
    workspace_bytes = layout_.bytes();
  }

  void run(const Bindings& bindings, Device& device, void* stream) const override {
    const GpuQueue queue(device, stream);
    const fmha::Arguments given = problem_.arguments(bindings);
    const QueryState state{statistics_.in(bindings.workspace), pitch_, dq_sums_.in(bindings.workspace)};
    const RowArguments rows{.o = o_.view(bindings),
                            .d_o = d_o_.view(bindings),
                            .dq = dq_.view(bindings),
                            .lse = given.lse,
                            .shape = given.shape,
                            .scale = given.scale,
                            .tickets = tickets_.in(bindings.workspace),
                            .state = state};
    const BackwardArguments arguments{.q = q_.map(bindings, queue, tiling_.queries),
                                      .k = k_.map(bindings, queue, tiling_.keys),
                                      .v = v_.map(bindings, queue, tiling_.keys),
                                      .d_o = d_o_.map(bindings, queue, tiling_.queries),
                                      .statistics = queue.encode(statistics_layout(state)),
                                      .dk = dk_.map(bindings, queue, rows_per_store),
                                      .dv = dv_.map(bindings, queue, rows_per_store),
                                      .shape = given.shape,
                                      .visibility = given.visibility,
                                      .scale = given.scale,
                                      .scale_log2 = given.scale_log2,
                                      .order = order_,
                                      .tickets = rows.tickets,
                                      .state = state};
    for (const StagedTensor* input : inputs()) input->repack(bindings, queue);
    queue.launch(prepare_, rows);
    queue.launch(launches.front(), arguments);
    queue.launch(finish_, rows);
    for (const StagedTensor* output : outputs()) output->repack(bindings, queue);
  }

 private:
  [[nodiscard]] std::array<const StagedTensor*, 5> inputs() const { return {&q_, &k_, &v_, &o_, &d_o_}; }
  [[nodiscard]] std::array<const StagedTensor*, 3> outputs() const { return {&dq_, &dk_, &dv_}; }
  [[nodiscard]] int64_t heads() const { return int64_t{problem_.shape.batch} * problem_.shape.heads_q; }

  [[nodiscard]] Launch rows_launch(std::string_view kernel) const {
    const int64_t warps = heads() * ceil_div(problem_.shape.seqlen_q, rows_per_store);
    return {kernel,
            {static_cast<uint32_t>(ceil_div(warps, streaming_block_size / 32)), 1, 1},
            streaming_block_size};
  }

  [[nodiscard]] tile::TensorMapLayout statistics_layout(const QueryState& state) const {
    const auto length = [](int value) { return static_cast<uint64_t>(std::max(value, 1)); };
    const fmha::Shape& shape = problem_.shape;
    const uint64_t row_bytes = sizeof(float) * pitch_;
    return {.data = state.statistics,
            .dtype = DataType::fp32,
            .shape = {length(shape.seqlen_q), 2, length(shape.heads_q), length(shape.batch)},
            .stride_bytes = {row_bytes, 2 * row_bytes, 2 * row_bytes * shape.heads_q},
            .box = {static_cast<uint32_t>(tiling_.queries), 2, 1, 1},
            .is_swizzled = false};
  }

  const fmha::Problem& problem_;
  Tiling tiling_;
  TileOrder order_;
  Launch prepare_;
  Launch finish_;
  int pitch_ = round_up(std::max(problem_.shape.seqlen_q, 1), tile::tensor_map_alignment / sizeof(float));
  WorkspaceLayout layout_;
  WorkspaceLayout::Part<float> dq_sums_ =
      layout_.reserve<float>(heads() * problem_.shape.seqlen_q * tiling_.head_dim);
  WorkspaceLayout::Part<float> statistics_ = layout_.reserve<float>(heads() * 2 * pitch_);
  WorkspaceLayout::Part<int> tickets_ = layout_.reserve<int>(1);
  StagedTensor q_{problem_, CK_FMHA_Q, layout_};
  StagedTensor k_{problem_, CK_FMHA_K, layout_};
  StagedTensor v_{problem_, CK_FMHA_V, layout_};
  StagedTensor o_{problem_, CK_FMHA_O, layout_};
  StagedTensor d_o_{problem_, CK_FMHA_DO, layout_};
  StagedTensor dq_{problem_, CK_FMHA_DQ, layout_};
  StagedTensor dk_{problem_, CK_FMHA_DK, layout_};
  StagedTensor dv_{problem_, CK_FMHA_DV, layout_};
};

}  // namespace

std::unique_ptr<Schedule> schedule_forward(const Instance& instance, const fmha::Problem& problem,
                                           const Target& target) {
  return std::make_unique<ForwardSchedule>(instance, problem, target);
}

std::unique_ptr<Schedule> schedule_backward(const Instance& instance, const fmha::Problem& problem,
                                            const Target& target) {
  return std::make_unique<BackwardSchedule>(instance, problem, target);
}

}  // namespace ck::hopper
