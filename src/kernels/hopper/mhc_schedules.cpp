// The launches of the one-pass hyper-connection kernels.
#include "kernels/hopper/mhc_schedules.hpp"

#include "base/workspace.hpp"
#include "kernels/hopper/gpu_queue.hpp"
#include "kernels/hopper/where_it_fits.hpp"
#include "kernels/portable/enqueue.hpp"
#include "kernels/portable/mhc_backward.hpp"
#include "kernels/portable/mhc_backward_frame.hpp"
#include "kernels/portable/mhc_forward.hpp"

namespace ck::hopper::teams {
namespace {

using mhc::Stage;

class TeamSchedule : public Schedule {
 protected:
  TeamSchedule(std::string entry, const mhc::Problem& problem, const Target& target)
      : problem_(problem), teams_(problem, target), entry_(std::move(entry)) {
    const int blocks = teams_.count * teams_.slices;
    launches = {{entry_, {static_cast<uint32_t>(blocks), 1, 1}, block_size}};
    products_ = workspace_.reserve<Team::ByStream>(int64_t{blocks} * letters_per_block);
    squares_ = workspace_.reserve<uint32_t>(int64_t{blocks} * letters_per_block);
  }

  [[nodiscard]] Team team_in(void* workspace) const {
    return {problem_.sizes.tokens, teams_.slices, products_.in(workspace), squares_.in(workspace)};
  }

  // Streams beyond the `count` that there are read as zeros, up to `box_streams`.
  [[nodiscard]] tile::TensorMap map_of(const GpuQueue& queue, const mhc::Streams& streams, int channels,
                                       int count, uint32_t box_streams) const {
    if (streams.data == nullptr) return {};
    const int tokens = problem_.sizes.tokens;
    const auto bytes = [&](int length, int64_t stride) {
      return static_cast<uint64_t>(length == 1 ? tile::tensor_map_alignment
                                               : stride * size_of(problem_.dtype));
    };
    return queue.encode({.data = streams.data,
                         .dtype = problem_.dtype,
                         .shape = {static_cast<uint64_t>(channels), static_cast<uint64_t>(tokens),
                                   static_cast<uint64_t>(count), 1},
                         .stride_bytes = {bytes(tokens, streams.token_stride),
                                          bytes(count, streams.stream_stride), bytes(1, 0)},
                         .box = {panel_channels, tile_tokens, box_streams, 1}});
  }

  [[nodiscard]] tile::TensorMap map_of(const GpuQueue& queue, const mhc::Streams& streams) const {
    return map_of(queue, streams, problem_.sizes.channels, problem_.sizes.n, most_streams);
  }

  const mhc::Problem& problem_;
  Teams teams_;
  WorkspaceLayout workspace_;

 private:
  std::string entry_;
  WorkspaceLayout::Part<Team::ByStream> products_;
  WorkspaceLayout::Part<uint32_t> squares_;
};

class ForwardSchedule final : public TeamSchedule {
 public:
  ForwardSchedule(const mhc::Problem& problem, const Target& target)
      : TeamSchedule(kernel_name(problem.kind, problem.dtype), problem, target),
        sums_(workspace_.reserve<float>(teams_.slices *
                                        portable::raw_sums(nullptr, problem.sizes).split_stride)) {
    launches.push_back(portable::mhc_gates_launch(problem.sizes));
    workspace_bytes = workspace_.bytes();
  }

  void run(const Bindings& bindings, Device& device, void* stream) const override {
    const GpuQueue queue(device, stream);
    const bool is_fused = problem_.has(Stage::post);
    const mhc::PreArguments pre = problem_.pre_arguments(bindings);
    const mhc::PostArguments post = is_fused ? problem_.post_arguments(bindings) : mhc::PostArguments{};
    const Arguments args{map_of(queue, is_fused ? post.x : pre.x), team_in(bindings.workspace), pre, post,
                         sums_.in(bindings.workspace)};
    portable::enqueue(launches[0], args, device, stream, GpuDevice::Start::all_at_once);
    queue.launch(launches[1],
                 portable::GatesWork{pre, portable::raw_sums(args.sums, pre.sizes, teams_.slices)});
  }

 private:
  WorkspaceLayout::Part<float> sums_;
};

class BackwardSchedule final : public TeamSchedule {
 public:
  BackwardSchedule(const mhc::Problem& problem, const Target& target)
      : TeamSchedule(kernel_name(mhc::Kind::pre_bwd, DataType::bf16), problem, target),
        frame_(problem, target, record_layout, teams_.count, workspace_) {
    const int blocks = ceil_div(problem.sizes.tokens, record_threads / most_streams);
    launches.push_back({records_kernel, {static_cast<uint32_t>(blocks), 1, 1}, record_threads});
    frame_.report(launches);
    workspace_bytes = workspace_.bytes();
  }

  void run(const Bindings& bindings, Device& device, void* stream) const override {
    const GpuQueue queue(device, stream);
    const portable::PreBackwardWork work = frame_.pre_work(bindings);
    constexpr int columns = record_layout.record_columns;
    const GradientArguments args{.x = map_of(queue, work.x),
                                 .du = map_of(queue, work.du, work.sizes.channels, 1, 1),
                                 .dx_next = map_of(queue, work.dx_next),
                                 .records = map_of(queue, {work.records, columns, 0, 1}, columns, 1, 1),
                                 .team = team_in(bindings.workspace),
                                 .work = work};
    queue.launch(launches[1], work);
    portable::enqueue(launches[0], args, device, stream, GpuDevice::Start::all_at_once);
    frame_.finish_pre(work, device, stream);
    frame_.run_post(bindings, device, stream);
  }

 private:
  portable::MhcBackwardFrame frame_;
};

}  // namespace

std::unique_ptr<Schedule> schedule_teams(const mhc::Problem& problem, const Target& target) {
  if (problem.has(Stage::pre_bwd)) {
    return std::make_unique<WhereItFits>(std::make_unique<BackwardSchedule>(problem, target),
                                         portable::schedule_mhc_backward(problem, target));
  }
  return std::make_unique<WhereItFits>(std::make_unique<ForwardSchedule>(problem, target),
                                       portable::schedule_mhc_forward(problem, target));
}

}  // namespace ck::hopper::teams
