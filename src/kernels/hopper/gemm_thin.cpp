#include "kernels/hopper/gemm_thin.hpp"

#include <algorithm>
#include <utility>

#include "dispatch/registry.hpp"
#include "kernels/hopper/gemm_kernels.hpp"
#include "kernels/hopper/gemm_thin_cost.hpp"
#include "kernels/hopper/gpu_queue.hpp"
#include "kernels/hopper/where_it_fits.hpp"
#include "kernels/portable/gemm_frame.hpp"

namespace ck::hopper::thin_gemm {
namespace {

class ThinSchedule final : public Schedule {
 public:
  ThinSchedule(std::string_view entry, const gemm::Problem& problem, const Cut& cut)
      : frame_(problem, cut.tile(), cut.splits, workspace_), arguments_(cut.arguments()) {
    Launch main = frame_.main_launch(entry, 32 * cut.warps);
    main.grid[0] *= cut.sharers;
    main.cluster_size = cut.sharers;
    main.shared_bytes = cut.shared_bytes();
    launches = frame_.launches();
    launches.insert(launches.begin(), main);
    workspace_bytes = workspace_.bytes();

    const Sources sources = Sources::of(problem.shapes.front(), cut.is_turned, cut.element_bytes);
    arguments_.is_batched = problem.form == gemm::Form::batched;
    arguments_.thin_tiles = FastDivisor(std::max(ceil_div(sources.thin.rows, cut.thin_rows), 1));
    arguments_.wide_tiles = FastDivisor(std::max(ceil_div(sources.wide.rows, cut.wide_rows), 1));
  }

  void run(const Bindings& bindings, Device& device, void* stream) const override {
    Arguments all = arguments_;
    all.work = frame_.prepare(bindings, device, stream);
    const gemm::Arguments& products = all.work.products;
    all.tiles = all.work.grid.count;
    all.first = Sources::of(products.whole, all.is_turned, products.input_size);
    all.thin_batch_step = products.batch_strides.a * products.input_size;
    all.wide_batch_step = products.batch_strides.b * products.input_size;
    if (all.is_turned) std::swap(all.thin_batch_step, all.wide_batch_step);
    GpuQueue(device, stream).launch(launches.front(), all);
    frame_.conclude(bindings, device, stream, GpuDevice::Start::early);
  }

 private:
  WorkspaceLayout workspace_;
  portable::GemmFrame frame_;
  Arguments arguments_;
};

KernelKey key_of(std::string_view op, const Patching& patching) {
  KernelKey key = gemm_kernel_key(op, patching.dtype, {patching.thin, patching.wide(), stages});
  key.algorithm.wave_shape = {1, 1, most_warps};
  key.algorithm.warp_tile_shape = {patching.thin, patching.wide(), patching.dtype == DataType::fp32 ? 1 : 16};
  key.algorithm.is_persistent = false;
  return key;
}

class ThinKernel final : public Kernel {
 public:
  ThinKernel(std::string_view op, const Patching& patching)
      : Kernel(patching.name(op), Backend::cuda, key_of(op, patching)),
        entry_(patching.name(gemm_job)),
        patching_(patching) {}

  [[nodiscard]] Refusal refusal(const Problem& any, const Target& target) const override {
    const gemm::Problem& problem = gemm::problem_of(any);
    if (Refusal common = common_refusal(problem, target, patching_.dtype)) return common;
    if (!Factor::of(problem, CK_GEMM_A) || !Factor::of(problem, CK_GEMM_B))
      return "A and B must each have contiguous rows or columns in all groups, and strides below 2^29";
    return portable::GemmFrame::refusal(problem, {patching_.thin, patching_.thin});
  }

  [[nodiscard]] double cost(const Problem& any, const Target& target) const override {
    return estimate(patching_, gemm::problem_of(any), target).microseconds;
  }

  [[nodiscard]] double least_cost(const Problem& any, const Target& target) const override {
    return least_microseconds(patching_, gemm::problem_of(any), target);
  }

  [[nodiscard]] std::unique_ptr<Schedule> schedule(const Problem& any, const Target& target) const override {
    const gemm::Problem& problem = gemm::problem_of(any);
    const auto schedule_of = [&](const Cut& cut) {
      return std::make_unique<ThinSchedule>(entry_, problem, cut);
    };
    return where_clusters_fit(estimate(patching_, problem, target).cut, schedule_of, [&](Cut alone) {
      const int most_bytes = alone.shared_bytes();
      alone.sharers = 1;
      alone.fit_steps(std::ranges::max(problem.shapes, {}, &gemm::Product::k).k, most_bytes);
      return alone;
    });
  }

 private:
  std::string entry_;
  Patching patching_;
};

}  // namespace

void register_kernels(Registry& registry) {
  for (const std::string_view op : {gemm::gemm_op, gemm::grouped_op}) {
    for (const Patching& patching : patchings)
      registry.register_kernel(std::make_shared<ThinKernel>(op, patching), gemm_priority(patching.dtype));
  }
}

}  // namespace ck::hopper::thin_gemm
