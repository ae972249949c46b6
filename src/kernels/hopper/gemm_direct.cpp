#include "kernels/hopper/gemm_direct.hpp"

#include "dispatch/registry.hpp"
#include "kernels/hopper/gemm_direct_cost.hpp"
#include "kernels/hopper/gemm_kernels.hpp"
#include "kernels/hopper/gpu_queue.hpp"
#include "kernels/hopper/where_it_fits.hpp"
#include "kernels/portable/gemm_frame.hpp"

namespace ck::hopper::direct_gemm {
namespace {

class DirectSchedule final : public Schedule {
 public:
  DirectSchedule(std::string_view entry, const Tiling& tiling, const gemm::Problem& problem,
                 const Estimate& plan)
      : frame_(problem, {tiling.side, tiling.side}, plan.splits, workspace_) {
    Launch main = frame_.main_launch(entry, tiling.block_size());
    main.grid[0] *= plan.sharers;
    main.cluster_size = plan.sharers;
    launches = frame_.launches();
    launches.insert(launches.begin(), main);
    workspace_bytes = workspace_.bytes();
  }

  void run(const Bindings& bindings, Device& device, void* stream) const override {
    GpuQueue(device, stream).launch(launches.front(), frame_.prepare(bindings, device, stream));
    frame_.conclude(bindings, device, stream, GpuDevice::Start::early);
  }

 private:
  WorkspaceLayout workspace_;
  portable::GemmFrame frame_;
};

KernelKey key_of(std::string_view op, const Tiling& tiling) {
  KernelKey key = gemm_kernel_key(op, tiling.dtype, tiling.as_gemm_tiling());
  key.algorithm.is_persistent = false;
  return key;
}

class DirectKernel final : public Kernel {
 public:
  DirectKernel(std::string_view op, const Tiling& tiling)
      : Kernel(tiling.name(op), Backend::cuda, key_of(op, tiling)),
        entry_(tiling.name(gemm_job)),
        tiling_(tiling) {}

  [[nodiscard]] Refusal refusal(const Problem& any, const Target& target) const override {
    const gemm::Problem& problem = gemm::problem_of(any);
    if (Refusal common = common_refusal(problem, target, tiling_.dtype)) return common;
    return portable::GemmFrame::refusal(problem, {tiling_.side, tiling_.side});
  }

  [[nodiscard]] double cost(const Problem& any, const Target& target) const override {
    return estimate(tiling_, gemm::problem_of(any), target).microseconds;
  }

  [[nodiscard]] std::unique_ptr<Schedule> schedule(const Problem& any, const Target& target) const override {
    const gemm::Problem& problem = gemm::problem_of(any);
    return where_clusters_fit(
        estimate(tiling_, problem, target),
        [&](const Estimate& plan) {
          return std::make_unique<DirectSchedule>(entry_, tiling_, problem, plan);
        },
        [](const Estimate& plan) { return Estimate{.splits = plan.splits}; });
  }

 private:
  std::string entry_;
  Tiling tiling_;
};

}  // namespace

void register_kernels(Registry& registry) {
  for (const std::string_view op : {gemm::gemm_op, gemm::grouped_op}) {
    for (const Tiling& tiling : tilings)
      registry.register_kernel(std::make_shared<DirectKernel>(op, tiling), gemm_priority(tiling.dtype));
  }
}

}  // namespace ck::hopper::direct_gemm
