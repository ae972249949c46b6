#include "kernels/cpu/fmha_kernels.hpp"

#include <algorithm>
#include <optional>
#include <vector>

#include "base/message.hpp"
#include "base/workspace.hpp"
#include "kernels/cpu/fmha_scores.hpp"
#include "kernels/cpu/fmha_stage.hpp"
#include "ops/fmha/problem.hpp"
#include "ops/fmha/query_rows.hpp"

namespace ck::cpu {
namespace {

using fmha::Pass;

Stage main_stage(const fmha::Problem& problem, const Means& means) {
  switch (problem.pass) {
    case Pass::forward: return forward_stage(problem, means);
    case Pass::ograd_dot_o: return row_dot_stage(problem, means);
    case Pass::convert_dq: return convert_stage(problem, means);
    case Pass::backward:
    case Pass::dqdkdv: break;
  }
  return gradient_stage(problem, means);
}

// Each op has one main stage, and one more for each output that a feature adds. Only fmha_bwd has a stage
// before the main one, and keeps D and DQ_ACC in the workspace.
class FmhaSchedule final : public Schedule {
 public:
  FmhaSchedule(const fmha::Problem& problem, std::string_view kernel, const Means& means)
      : problem_(problem), packing_(means.packing) {
    const Stage main = main_stage(problem, means);
    if (problem.pass == Pass::backward) add(row_dot_stage(problem, means), "cpu_fmha_bwd_ograd_dot_o");
    add(main, kernel);
    std::swap(launches.front(), launches.back());
    if (problem.uses(CK_FMHA_DSINKS)) add(sink_gradient_stage(problem, means), "cpu_fmha_bwd_dsinks");
    if (problem.uses(CK_FMHA_DBIAS)) add(bias_gradient_stage(problem, means), "cpu_fmha_bwd_dbias");
    if (problem.uses(CK_FMHA_RANDVAL)) add(randval_stage(problem, means), "cpu_fmha_randval");

    WorkspaceLayout layout;
    if (problem.pass == Pass::backward) {
      const bool has_one_block =
          main.grid().blocks() <= 1 && problem.spec.signature.mode == fmha::Mode::batch;
      dq_acc_ = fmha::reserve_rows(problem, has_one_block ? 0 : problem.shape.hdim_q, layout);
      d_ = fmha::reserve_rows(problem, 1, layout);
    }
    counters_ = main.counters;
    progress_ = layout.reserve<int64_t>(counters_);
    partials_ = layout.reserve<float>(main.partial_floats);
    const size_t scratch_bytes = std::ranges::max(stages_, {}, &Stage::scratch_bytes).scratch_bytes();
    scratch_ = layout.reserve<std::byte>(static_cast<int64_t>(scratch_bytes));
    workspace_bytes = layout.bytes();
  }

  void run(const Bindings& bindings, Device& /*device*/, void* /*stream*/) const override {
    Job job{problem_.arguments(bindings),     problem_.features(bindings),     problem_.dtype(), packing_,
            progress_.in(bindings.workspace), partials_.in(bindings.workspace)};
    if (job.is_packed()) {
      check_sequences(problem_, job);
      clear_gaps(problem_.pass, job);
    }
    std::fill_n(job.progress, counters_, 0);
    if (problem_.pass == Pass::backward) {
      job.dq_acc = fmha::rows_at(problem_, dq_acc_.in(bindings.workspace), job.shape.hdim_q);
      job.d = fmha::statistic_at(problem_, d_.in(bindings.workspace));
    }
    for (const Stage& stage : stages_) stage.run(job, scratch_.in(bindings.workspace));
  }

 private:
  void add(const Stage& stage, std::string_view name) {
    stages_.push_back(stage);
    launches.push_back(stage.grid().launch(name));
  }

  const fmha::Problem& problem_;
  Packing packing_;
  std::vector<Stage> stages_;  // in the order in which they run
  int64_t counters_ = 0;
  WorkspaceLayout::Part<float> dq_acc_;
  WorkspaceLayout::Part<float> d_;
  WorkspaceLayout::Part<int64_t> progress_;
  WorkspaceLayout::Part<float> partials_;
  WorkspaceLayout::Part<std::byte> scratch_;
};

// Each kernel takes every size, since tiles are sized when a plan is made, and those of floats every type.
class FmhaKernel final : public Kernel {
 public:
  FmhaKernel(Pass pass, Packing packing)
      : Kernel(packing.kernel_name(name_of(pass)), Backend::cpu,
               {.signature = {.op = std::string(name_of(pass)),
                              .types = packing.types(),
                              .layouts = "any",
                              .epilogue = "plain"},
                .algorithm = {.is_persistent = true},
                .architecture = "cpu"}),
        packing_(packing) {}

  [[nodiscard]] Refusal refusal(const Problem& any, const Target& /*target*/) const override {
    const fmha::Problem& problem = fmha::problem_of(any);
    const int64_t rows = int64_t{problem.shape.seqlen_q} * problem.shape.group_size();
    if (rows > max_query_rows) {
      return fmt::format("seqlen_q * nhead_q / nhead_k is {}, but CPU attention takes at most {}", rows,
                         max_query_rows);
    }
    return packing_.refusal(problem.dtype());
  }

  [[nodiscard]] double cost(const Problem& problem, const Target& target) const override {
    const bool is_thin = !KeyBlock::is_packed_for(query_rows(fmha::problem_of(problem).shape));
    return microseconds_for(packing_.effort(problem, is_thin), target.compute_units);
  }

  [[nodiscard]] std::unique_ptr<Schedule> schedule(const Problem& problem,
                                                   const Target& target) const override {
    return std::make_unique<FmhaSchedule>(fmha::problem_of(problem), name(),
                                          Means{target.compute_units, packing_});
  }

 private:
  Packing packing_;
};

}  // namespace

void register_fmha_kernels(Registry& registry) {
  for (const Pass pass : {Pass::forward, Pass::backward, Pass::ograd_dot_o, Pass::dqdkdv, Pass::convert_dq}) {
    registry.register_kernel(std::make_shared<FmhaKernel>(pass, Packing::floats()));
    if (fmha::computes_scores(pass))
      registry.register_kernel(std::make_shared<FmhaKernel>(pass, Packing::bf16_pairs()));
  }
}

}  // namespace ck::cpu
