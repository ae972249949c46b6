#include <algorithm>

#include "kernels/hopper/backward_sharing.hpp"
#include "kernels/hopper/feature_passes.hpp"
#include "kernels/hopper/fmha_arguments.hpp"
#include "kernels/hopper/fmha_schedules.hpp"

#include "kernels/hopper/staged_tensor.hpp"

namespace ck::hopper {
namespace {

uint32_t blocks_for_rows(fmha::Range heads, int length) {
  return ceil_div(heads.size() * ceil_div(length, rows_per_store), streaming_block_size / 32);
}

// Heads that run side by side and out of step push each other's sums out of the L2 cache. That costs more
// than an uneven end, so only one round of tiles goes longest first, unless all of them can.
TileOrder order_of(int tiles_per_head, const fmha::Problem& problem, const Target& target) {
  const int heads = problem.shape.batch * problem.shape.heads_k;
  const int wanted = tiles_to_even_out(problem, target);
  return TileOrder::make(heads, tiles_per_head,
                         heads * tiles_per_head <= wanted ? wanted : std::min(wanted, target.compute_units));
}

class BackwardSchedule final : public Schedule {
 public:
  BackwardSchedule(const Instance& instance, const fmha::Problem& problem, const Target& target)
      : problem_(problem),
        tiling_(instance.tiling),
        blocks_per_tile_(
            choose_sharing(shape_, problem.visibility(problem.window), tiling_, target.compute_units)
                .blocks_per_tile),
        order_(order_of(ceil_div(shape_.seqlen_k, tiling_.keys) * blocks_per_tile_, problem, target)),
        // Chores need the heads in their natural order.
        chores_(has_bandwidth_to_spare() && !batch_shares_bias(problem)
                    ? RowChores::make(order_, target.compute_units)
                    : RowChores::none(order_)),
        features_(problem, target, layout_),
        prepare_(prepare_launch(instance)),
        finish_(finish_launch(instance)) {
    launches = {persistent_launch(instance, order_, target)};
    for (const StagedTensor* input : inputs()) input->report(launches);
    launches.push_back(prepare_);
    features_.report_before(launches);
    launches.push_back(finish_);
    for (const StagedTensor* output : outputs()) output->report(launches);
    features_.side_passes().report(launches);
    workspace_bytes = layout_.bytes();
  }

  void run(const Bindings& bindings, Device& device, void* stream) const override {
    const GpuQueue queue(device, stream);
    const BackwardArguments args = arguments(bindings, queue);
    const fmha::Range all_key_heads{0, order_.heads};
    for (const StagedTensor* input : inputs()) input->repack(bindings, queue);
    queue.launch(prepare_, PrepareArguments{args.rows, prepared_heads(), args.tickets, cleared_chunks_});
    features_.run_before(args.features, queue);
    queue.launch(launches.front(), args);
    queue.launch(finish_, FinishArguments{{args.rows.dq, args.dk_sums, args.dv_sums},
                                          {finished_heads(), all_key_heads, all_key_heads}});
    const int64_t head_stride = 2 * int64_t{pitch_};
    const fmha::RowStatistic row_dots{args.rows.statistics + pitch_, head_stride * shape_.heads_q,
                                      head_stride, 1};
    for (const StagedTensor* output : outputs()) output->repack(bindings, queue);
    features_.side_passes().run(bindings, row_dots, device, stream);
  }

 private:
  template <class Element>
  using Part = WorkspaceLayout::Part<Element>;

  [[nodiscard]] std::array<const StagedTensor*, 5> inputs() const { return {&q_, &k_, &v_, &o_, &d_o_}; }
  [[nodiscard]] std::array<const StagedTensor*, 3> outputs() const { return {&dq_, &dk_, &dv_}; }

  // Where a query meets few keys, the L2 cache limits the backward kernel, and chores would only add to that.
  [[nodiscard]] bool has_bandwidth_to_spare() const {
    return problem_.visibility(problem_.window).visible_pairs() > 8.0 * tiling_.head_dim * shape_.seqlen_q;
  }

  [[nodiscard]] fmha::Range query_heads(fmha::Range key_heads) const {
    return {key_heads.begin * shape_.group_size(), key_heads.end * shape_.group_size()};
  }
  [[nodiscard]] fmha::Range prepared_heads() const { return query_heads(chores_.prepared_before()); }
  [[nodiscard]] fmha::Range finished_heads() const { return query_heads(chores_.finished_after(order_)); }

  [[nodiscard]] Launch prepare_launch(const Instance& instance) const {
    const auto for_clearing = static_cast<uint32_t>(ceil_div(cleared_chunks_, 16 * streaming_block_size));
    return {instance.prepare_rows,
            {std::max(blocks_for_rows(prepared_heads(), shape_.seqlen_q), for_clearing), 1, 1},
            streaming_block_size};
  }

  [[nodiscard]] Launch finish_launch(const Instance& instance) const {
    Launch launch{instance.finish_rows,
                  {blocks_for_rows(finished_heads(), shape_.seqlen_q), 1, 1},
                  streaming_block_size};
    if (blocks_per_tile_ > 1)
      launch.grid = {std::max(launch.grid[0], blocks_for_rows({0, order_.heads}, shape_.seqlen_k)), 3, 1};
    return launch;
  }

  [[nodiscard]] BackwardArguments arguments(const Bindings& bindings, const GpuQueue& queue) const {
    const fmha::Arguments given = problem_.arguments(bindings);
    FeatureArguments features = features_.arguments(bindings);
    if (tiling_.scores == Scores::biased)
      features.bias_map = queue.encode(features_.bias_layout(bindings, tiling_.queries));
    void* const workspace = bindings.workspace;
    return {.q = q_.map(bindings, queue, tiling_.queries),
            .k = k_.map(bindings, queue, tiling_.keys),
            .v = v_.map(bindings, queue, tiling_.keys),
            .o = o_.map(bindings, queue, tiling_.queries),
            .d_o = d_o_.map(bindings, queue, tiling_.queries),
            .statistics = queue.encode(statistics_layout(workspace)),
            .dk = dk_.map(bindings, queue, rows_per_store),
            .dv = dv_.map(bindings, queue, rows_per_store),
            .shape = shape_,
            .group_size = shape_.group_size(),
            .visibility = given.visibility,
            .scale = given.scale,
            .scale_log2 = given.scale_log2,
            .rows = {.o = o_.view(bindings),
                     .d_o = d_o_.view(bindings),
                     .lse = given.lse,
                     .dlse = features.given.dlse,
                     .hdim_v = shape_.hdim_v,
                     .statistics = statistics_.in(workspace),
                     .pitch = pitch_,
                     .dq = {dq_sums_.in(workspace), dq_.view(bindings), shape_.heads_q, shape_.seqlen_q,
                            shape_.hdim_q, given.scale}},
            .blocks_per_tile = blocks_per_tile_,
            .dk_sums = {dk_sums_.in(workspace), dk_.view(bindings), shape_.heads_k, shape_.seqlen_k,
                        shape_.hdim_q, 1},
            .dv_sums = {dv_sums_.in(workspace), dv_.view(bindings), shape_.heads_k, shape_.seqlen_k,
                        shape_.hdim_v, 1},
            .order = order_,
            .chores = chores_,
            .tickets = tickets_.in(workspace),
            .progress = progress_.in(workspace),
            .features = features};
  }

  [[nodiscard]] tile::TensorMapLayout statistics_layout(void* workspace) const {
    const auto length = [](int value) { return static_cast<uint64_t>(std::max(value, 1)); };
    const uint64_t row_bytes = sizeof(float) * pitch_;
    return {.data = statistics_.in(workspace),
            .dtype = DataType::fp32,
            .shape = {length(shape_.seqlen_q), 2, length(shape_.heads_q), length(shape_.batch)},
            .stride_bytes = {row_bytes, 2 * row_bytes, 2 * row_bytes * shape_.heads_q},
            .box = {static_cast<uint32_t>(tiling_.queries), 2, 1, 1},
            .is_swizzled = false};
  }

  Part<float> reserve_rows(int heads, int length, int floats) {
    return layout_.reserve<float>(int64_t{shape_.batch} * heads * length * floats);
  }

  const fmha::Problem& problem_;
  const fmha::Shape& shape_ = problem_.shape;
  Tiling tiling_;
  int blocks_per_tile_;
  TileOrder order_;
  RowChores chores_;

  WorkspaceLayout layout_;
  // These come first, so that they are cleared as one.
  Part<int> tickets_ = layout_.reserve<int>(1);
  Part<HeadProgress> progress_ = layout_.reserve<HeadProgress>(order_.heads);
  Part<float> dk_sums_ =
      reserve_rows(shape_.heads_k, shape_.seqlen_k, blocks_per_tile_ > 1 ? tiling_.head_dim : 0);
  Part<float> dv_sums_ =
      reserve_rows(shape_.heads_k, shape_.seqlen_k, blocks_per_tile_ > 1 ? tiling_.head_dim : 0);
  FeaturePasses features_;
  int64_t cleared_chunks_ = static_cast<int64_t>(ceil_div(layout_.bytes(), 16));

  int pitch_ = round_up(std::max(shape_.seqlen_q, 1), tile::tensor_map_alignment / sizeof(float));
  Part<float> statistics_ = reserve_rows(shape_.heads_q, pitch_, 2);
  Part<float> dq_sums_ = reserve_rows(shape_.heads_q, shape_.seqlen_q, tiling_.head_dim);
  StagedTensor q_{problem_, CK_FMHA_Q, layout_};
  StagedTensor k_{problem_, CK_FMHA_K, layout_};
  StagedTensor v_{problem_, CK_FMHA_V, layout_};
  StagedTensor o_{problem_, CK_FMHA_O, layout_};
  StagedTensor d_o_{problem_, CK_FMHA_DO, layout_};
  StagedTensor dq_{problem_, CK_FMHA_DQ, layout_};
  StagedTensor dk_{problem_, CK_FMHA_DK, layout_};
  StagedTensor dv_{problem_, CK_FMHA_DV, layout_};

  Launch prepare_;
  Launch finish_;
};

}  // namespace

std::unique_ptr<Schedule> schedule_backward(const Instance& instance, const fmha::Problem& problem,
                                            const Target& target) {
  return std::make_unique<BackwardSchedule>(instance, problem, target);
}

}  // namespace ck::hopper
