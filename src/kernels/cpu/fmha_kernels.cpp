#include "kernels/cpu/fmha_kernels.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "base/message.hpp"
#include "base/workspace.hpp"
#include "kernels/cpu/fmha_stage.hpp"
#include "ops/fmha/problem.hpp"

namespace ck::cpu {
namespace {

using fmha::Pass;

// Keeps the numbers of the rows that share a head of keys inside an int.
constexpr int64_t max_query_rows = int64_t{1} << 30;

constexpr std::array<std::string_view, 5> kernel_names{"cpu_fmha_fwd", "cpu_fmha_bwd",
                                                       "cpu_fmha_bwd_ograd_dot_o", "cpu_fmha_bwd_dqdkdv",
                                                       "cpu_fmha_bwd_convert_dq"};

constexpr std::string_view kernel_name(Pass pass) { return kernel_names[static_cast<size_t>(pass)]; }

Stage main_stage(const fmha::Problem& problem, int threads) {
  switch (problem.pass) {
    case Pass::forward: return forward_stage(problem, threads);
    case Pass::ograd_dot_o: return row_dot_stage(problem, threads);
    case Pass::convert_dq: return convert_stage(problem, threads);
    case Pass::backward:
    case Pass::dqdkdv: break;
  }
  return gradient_stage(problem, threads);
}

// Each op is one stage. Only fmha_bwd has another before it, and keeps D and DQ_ACC in the workspace.
class FmhaSchedule final : public Schedule {
 public:
  FmhaSchedule(const fmha::Problem& problem, int threads)
      : problem_(problem), main_(main_stage(problem, threads)) {
    WorkspaceLayout layout;
    size_t scratch_bytes = main_.scratch_bytes();
    launches.push_back(main_.grid().launch(kernel_name(problem.pass)));
    if (problem.pass == Pass::backward) {
      row_dots_ = row_dot_stage(problem, threads);
      launches.push_back(row_dots_->grid().launch(kernel_name(Pass::ograd_dot_o)));
      scratch_bytes = std::max(scratch_bytes, row_dots_->scratch_bytes());
      const int64_t queries = problem.tensors[CK_FMHA_LSE].desc.element_count();
      dq_acc_ = layout.reserve<float>(main_.grid().blocks() > 1 ? queries * problem.shape.hdim_q : 0);
      d_ = layout.reserve<float>(queries);
    }
    if (problem.pass == Pass::backward || problem.pass == Pass::dqdkdv) counters_ = main_.grid().tasks();
    progress_ = layout.reserve<int64_t>(counters_);
    scratch_ = layout.reserve<std::byte>(static_cast<int64_t>(scratch_bytes));
    workspace_bytes = layout.bytes();
  }

  void run(const Bindings& bindings, Device& /*device*/, void* /*stream*/) const override {
    Job job{problem_.arguments(bindings), problem_.dtype(), progress_.in(bindings.workspace)};
    std::fill_n(job.progress, counters_, 0);
    std::byte* scratch = scratch_.in(bindings.workspace);
    if (row_dots_) {
      place_intermediates(job, bindings.workspace);
      row_dots_->run(job, scratch);
    }
    main_.run(job, scratch);
  }

 private:
  // Head by head, so that the rows of a task lie together.
  void place_intermediates(Job& job, void* workspace) const {
    const int64_t length = job.shape.seqlen_q;
    const int64_t per_batch = length * job.shape.heads_q;
    const int64_t channels = job.shape.hdim_q;
    job.d = {
        .data = d_.in(workspace), .batch_stride = per_batch, .head_stride = length, .position_stride = 1};
    job.dq_acc = {.data = dq_acc_.in(workspace),
                  .batch_stride = per_batch * channels,
                  .position_stride = channels,
                  .head_stride = length * channels,
                  .channel_stride = 1};
  }

  const fmha::Problem& problem_;
  Stage main_;
  std::optional<Stage> row_dots_;
  int64_t counters_ = 0;
  WorkspaceLayout::Part<float> dq_acc_;
  WorkspaceLayout::Part<float> d_;
  WorkspaceLayout::Part<int64_t> progress_;
  WorkspaceLayout::Part<std::byte> scratch_;
};

// One kernel per op takes every type and size: tiles are fp32, and are sized when a plan is made.
class FmhaKernel final : public Kernel {
 public:
  explicit FmhaKernel(Pass pass)
      : Kernel(std::string(kernel_name(pass)), Backend::cpu,
               {.signature =
                    {.op = std::string(name_of(pass)), .types = "any", .layouts = "any", .epilogue = "plain"},
                .algorithm = {.is_persistent = true},
                .architecture = "cpu"}) {}

  [[nodiscard]] Refusal refusal(const Problem& any, const Target& /*target*/) const override {
    const fmha::Problem& problem = fmha::problem_of(any);
    if (const auto feature = problem.first_extra_feature()) {
      return fmt::format("CPU attention doesn't support {}", *feature);
    }
    const int64_t rows = int64_t{problem.shape.seqlen_q} * problem.shape.group_size();
    if (rows > max_query_rows) {
      return fmt::format("seqlen_q * nhead_q / nhead_k is {}, but CPU attention takes at most {}", rows,
                         max_query_rows);
    }
    return std::nullopt;
  }

  [[nodiscard]] double cost(const Problem& problem, const Target& target) const override {
    constexpr double flops_per_microsecond = 7e4;  // of one core
    return effort(fmha::problem_of(problem)) / (flops_per_microsecond * target.compute_units);
  }

  [[nodiscard]] std::unique_ptr<Schedule> schedule(const Problem& problem,
                                                   const Target& target) const override {
    return std::make_unique<FmhaSchedule>(fmha::problem_of(problem), target.compute_units);
  }
};

}  // namespace

void register_fmha_kernels(Registry& registry) {
  for (const Pass pass : {Pass::forward, Pass::backward, Pass::ograd_dot_o, Pass::dqdkdv, Pass::convert_dq}) {
    registry.register_kernel(std::make_shared<FmhaKernel>(pass));
  }
}

}  // namespace ck::cpu
