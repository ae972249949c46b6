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

// Where a query meets few keys, the L2 cache limits the backward kernel, and chores would only add to that.
bool has_bandwidth_to_spare(const fmha::Problem& problem, const Tiling& tiling) {
  return problem.visibility(problem.window).visible_pairs() > 8.0 * tiling.head_dim * problem.shape.seqlen_q;
}

class BackwardSchedule final : public Schedule {
 public:
  BackwardSchedule(const Instance& instance, const fmha::Problem& problem, const Target& target)
      : problem_(problem),
        tiling_(instance.tiling),
        order_(order_of(problem.shape.heads_k, problem.shape.seqlen_k, tiling_.keys, problem, target)),
        chores_(has_bandwidth_to_spare(problem, tiling_) ? RowChores::make(order_, target.compute_units)
                                                         : RowChores::none(order_)),
        prepare_(rows_launch(instance.prepare_rows, query_heads(chores_.prepared_before()))),
        finish_(rows_launch(instance.finish_rows, query_heads(chores_.finished_after(order_)))) {
    // It also clears the counters, with a thread for each head.
    prepare_.grid[0] = std::max<uint32_t>(prepare_.grid[0], (order_.heads / streaming_block_size) + 1);
    launches = {persistent_launch(instance, order_, target)};
    for (const StagedTensor* input : inputs()) input->report(launches);
    launches.insert(launches.end(), {prepare_, finish_});
    for (const StagedTensor* output : outputs()) output->report(launches);
    workspace_bytes = layout_.bytes();
  }

  void run(const Bindings& bindings, Device& device, void* stream) const override {
    const GpuQueue queue(device, stream);
    const fmha::Arguments given = problem_.arguments(bindings);
    const RowArguments rows{.o = o_.view(bindings),
                            .d_o = d_o_.view(bindings),
                            .dq = dq_.view(bindings),
                            .lse = given.lse,
                            .shape = given.shape,
                            .scale = given.scale,
                            .statistics = statistics_.in(bindings.workspace),
                            .pitch = pitch_,
                            .dq_sums = dq_sums_.in(bindings.workspace)};
    const BackwardArguments arguments{.q = q_.map(bindings, queue, tiling_.queries),
                                      .k = k_.map(bindings, queue, tiling_.keys),
                                      .v = v_.map(bindings, queue, tiling_.keys),
                                      .o = o_.map(bindings, queue, tiling_.queries),
                                      .d_o = d_o_.map(bindings, queue, tiling_.queries),
                                      .statistics = queue.encode(statistics_layout(rows.statistics)),
                                      .dk = dk_.map(bindings, queue, rows_per_store),
                                      .dv = dv_.map(bindings, queue, rows_per_store),
                                      .rows = rows,
                                      .visibility = given.visibility,
                                      .scale_log2 = given.scale_log2,
                                      .order = order_,
                                      .chores = chores_,
                                      .group_size = given.shape.group_size(),
                                      .tickets = tickets_.in(bindings.workspace),
                                      .progress = progress_.in(bindings.workspace)};
    const auto pass_over = [&](fmha::Range key_heads) {
      return RowPassArguments{rows, query_heads(key_heads), arguments.tickets, arguments.progress};
    };
    for (const StagedTensor* input : inputs()) input->repack(bindings, queue);
    queue.launch(prepare_, pass_over(chores_.prepared_before()));
    queue.launch(launches.front(), arguments);
    queue.launch(finish_, pass_over(chores_.finished_after(order_)));
    for (const StagedTensor* output : outputs()) output->repack(bindings, queue);
  }

 private:
  [[nodiscard]] std::array<const StagedTensor*, 5> inputs() const { return {&q_, &k_, &v_, &o_, &d_o_}; }
  [[nodiscard]] std::array<const StagedTensor*, 3> outputs() const { return {&dq_, &dk_, &dv_}; }
  [[nodiscard]] int64_t heads() const { return int64_t{problem_.shape.batch} * problem_.shape.heads_q; }

  [[nodiscard]] fmha::Range query_heads(fmha::Range key_heads) const {
    return {key_heads.begin * problem_.shape.group_size(), key_heads.end * problem_.shape.group_size()};
  }

  [[nodiscard]] Launch rows_launch(std::string_view kernel, fmha::Range some_heads) const {
    const int warps = some_heads.size() * ceil_div(problem_.shape.seqlen_q, rows_per_store);
    return {kernel,
            {static_cast<uint32_t>(ceil_div(warps, streaming_block_size / 32)), 1, 1},
            streaming_block_size};
  }

  [[nodiscard]] tile::TensorMapLayout statistics_layout(float* statistics) const {
    const auto length = [](int value) { return static_cast<uint64_t>(std::max(value, 1)); };
    const fmha::Shape& shape = problem_.shape;
    const uint64_t row_bytes = sizeof(float) * pitch_;
    return {.data = statistics,
            .dtype = DataType::fp32,
            .shape = {length(shape.seqlen_q), 2, length(shape.heads_q), length(shape.batch)},
            .stride_bytes = {row_bytes, 2 * row_bytes, 2 * row_bytes * shape.heads_q},
            .box = {static_cast<uint32_t>(tiling_.queries), 2, 1, 1},
            .is_swizzled = false};
  }

  const fmha::Problem& problem_;
  Tiling tiling_;
  TileOrder order_;
  RowChores chores_;
  Launch prepare_;
  Launch finish_;
  int pitch_ = round_up(std::max(problem_.shape.seqlen_q, 1), tile::tensor_map_alignment / sizeof(float));
  WorkspaceLayout layout_;
  WorkspaceLayout::Part<float> dq_sums_ =
      layout_.reserve<float>(heads() * problem_.shape.seqlen_q * tiling_.head_dim);
  WorkspaceLayout::Part<float> statistics_ = layout_.reserve<float>(heads() * 2 * pitch_);
  WorkspaceLayout::Part<int> tickets_ = layout_.reserve<int>(1);
  WorkspaceLayout::Part<HeadProgress> progress_ = layout_.reserve<HeadProgress>(order_.heads);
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
