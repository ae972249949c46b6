#include "kernels/portable/fmha_schedule.hpp"

#include <algorithm>

#include "base/workspace.hpp"
#include "kernels/portable/enqueue.hpp"
#include "kernels/portable/grid.hpp"

namespace ck::portable {
namespace {

class SingleStage final : public Schedule {
 public:
  explicit SingleStage(const fmha::Problem& problem) : problem_(problem) {}

  void run(const Bindings& bindings, Device& device, void* stream) const override {
    enqueue(launches.front(), problem_.arguments(bindings), device, stream);
  }

 private:
  const fmha::Problem& problem_;
};

// fmha_bwd, with DQ_ACC and D in the workspace.
class ThreeStages final : public Schedule {
 public:
  explicit ThreeStages(const fmha::Problem& problem) : problem_(problem) {
    WorkspaceLayout layout;
    dq_acc_ = layout.reserve<float>(problem.tensors[CK_FMHA_Q].desc.element_count());
    d_ = layout.reserve<float>(problem.tensors[CK_FMHA_LSE].desc.element_count());
    workspace_bytes = layout.bytes();
  }

  void run(const Bindings& bindings, Device& device, void* stream) const override {
    fmha::Arguments arguments = problem_.arguments(bindings);
    const int64_t channels = arguments.shape.hdim_q;
    const int64_t rows_per_head = arguments.shape.seqlen_q;
    const int64_t rows_per_sequence = rows_per_head * arguments.shape.heads_q;
    arguments.dq_acc = {.data = dq_acc_.in(bindings.workspace),
                        .batch_stride = rows_per_sequence * channels,
                        .position_stride = channels,
                        .head_stride = rows_per_head * channels,
                        .channel_stride = 1};
    arguments.d = {d_.in(bindings.workspace), rows_per_sequence, rows_per_head, 1};
    for (const int stage : {1, 0, 2}) enqueue(launches[stage], arguments, device, stream);
  }

 private:
  const fmha::Problem& problem_;
  WorkspaceLayout::Part<float> dq_acc_;
  WorkspaceLayout::Part<float> d_;
};

}  // namespace

// A block that owns keys loops over the query heads of their group.
std::array<int64_t, 3> Stage::blocks(const fmha::Shape& shape) const {
  if (pass == fmha::Pass::dqdkdv) return {ceil_div(shape.seqlen_k, tile_length), shape.heads_k, shape.batch};
  return {ceil_div(shape.seqlen_q, tile_length), shape.heads_q, shape.batch};
}

std::optional<Launch> Stage::launch(const fmha::Shape& shape) const {
  const auto grid = fold_grid(blocks(shape), block_size);
  if (!grid) return std::nullopt;
  return Launch{kernel, *grid, static_cast<uint32_t>(block_size)};
}

std::unique_ptr<Schedule> schedule_stages(const std::vector<Stage>& stages, const fmha::Problem& problem) {
  std::unique_ptr<Schedule> schedule;
  if (problem.pass == fmha::Pass::backward) {
    schedule = std::make_unique<ThreeStages>(problem);
  } else {
    schedule = std::make_unique<SingleStage>(problem);
  }
  for (const Stage& stage : stages)
    schedule->launches.push_back(stage.launch(problem.shape).value_or(Launch{}));
  return schedule;
}

}  // namespace ck::portable
