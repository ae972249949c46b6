// What Hopper's attention kernels take, and what they cost.
#include "kernels/hopper/fmha_kernels.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/integer.hpp"
#include "base/message.hpp"
#include "kernels/hopper/backward_sharing.hpp"
#include "kernels/hopper/feature_passes.hpp"
#include "kernels/hopper/fmha_arguments.hpp"
#include "kernels/hopper/fmha_schedules.hpp"

namespace ck::hopper {
namespace {

using fmha::Pass;

// Tickets, steps and runs of rows are all counted in ints.
constexpr double most_row_runs = 1 << 30;

KernelKey kernel_key(Pass pass, const Instance& instance) {
  const Tiling& tiling = instance.tiling;
  const bool is_forward = pass == Pass::forward;
  return {.signature = {.op = std::string(name_of(pass)),
                        .types = std::string(name_of(instance.dtype)),
                        .layouts = fmt::format("d{}", tiling.head_dim),
                        .epilogue = std::string(scores_names[static_cast<size_t>(tiling.scores)])},
          .algorithm = {.tile_shape = {tiling.queries, tiling.keys, tiling.head_dim},
                        .wave_shape = {is_forward ? tiling.warp_groups : 1,
                                       is_forward ? 1 : tiling.warp_groups, 1},
                        .warp_tile_shape = {64, is_forward ? tiling.keys : tiling.queries, 16},
                        .stages = tiling.stages,
                        .is_persistent = true},
          .architecture = std::string(architecture)};
}

double forward_cost(const fmha::Problem& problem, const Tiling& tiling, int blocks) {
  const fmha::Shape& shape = problem.shape;
  const int queries = std::max(shape.seqlen_q, 1);
  // A tile meets what its middle row sees and half its own length more, in whole steps.
  const double seen = problem.visibility(problem.window).visible_pairs() / queries;
  const double met = seen + ((tiling.queries + tiling.keys - std::gcd(tiling.queries, tiling.keys)) / 2.0);
  const double steps =
      std::clamp<double>(met / tiling.keys, 1, std::max(ceil_div(shape.seqlen_k, tiling.keys), 1));
  const double tiles = static_cast<double>(shape.batch) * shape.heads_q * ceil_div(queries, tiling.queries);
  return std::max(std::ceil(tiles / blocks), 1.0) * steps * tiling.step_us;
}

double backward_cost(const fmha::Problem& problem, const Tiling& tiling, int blocks) {
  constexpr double bytes_per_us = 3e6;
  const fmha::Shape& shape = problem.shape;
  const double steps = choose_sharing(shape, problem.visibility(problem.window), tiling, blocks).steps;
  // The sums of dQ are cleared, added to and read, and the rows of K, V, dK and dV pass through whole tiles.
  const double rows =
      static_cast<double>(shape.batch) * ((3.0 * shape.heads_q * shape.seqlen_q) +
                                          (2.0 * shape.heads_k * round_up(shape.seqlen_k, tiling.keys)));
  return (steps * tiling.step_us) + (rows * tiling.head_dim * sizeof(float) / bytes_per_us);
}

bool changes_scores(const fmha::Problem& problem) {
  const fmha::Algorithm& algorithm = problem.spec.algorithm;
  return algorithm.bias != fmha::BiasKind::none || algorithm.has_dropout || problem.softcap > 0 ||
         problem.has_mask_tensor;
}

class FmhaKernel final : public Kernel {
 public:
  FmhaKernel(Pass pass, Instance instance)
      : Kernel(instance.main, Backend::cuda, kernel_key(pass, instance)), instance_(std::move(instance)) {}

  [[nodiscard]] Refusal refusal(const Problem& any, const Target& target) const override {
    const fmha::Problem& problem = fmha::problem_of(any);
    const fmha::Shape& shape = problem.shape;
    if (target.architecture != architecture) return "it needs a Hopper GPU (sm_90)";
    if (problem.dtype() == DataType::fp32) return "GPU attention takes dtype fp16 or bf16, not fp32";
    if (problem.spec.signature.mode == fmha::Mode::group) return "mode=group is not supported on Hopper";
    if (problem.pass == Pass::backward && problem.spec.algorithm.is_deterministic) {
      return "is_deterministic is not supported on Hopper, whose backward pass sums DQ in any order";
    }
    const int widest = std::max(shape.hdim_q, shape.hdim_v);
    if (widest > forward_tilings.back().head_dim) {
      return fmt::format("hdim_q is {} and hdim_v {}, but Hopper takes at most {}", shape.hdim_q,
                         shape.hdim_v, forward_tilings.back().head_dim);
    }
    const int longest = std::max({shape.seqlen_q, shape.seqlen_k, 1});
    if (static_cast<double>(shape.batch) * shape.heads_q * ceil_div(longest, rows_per_store) >
        most_row_runs) {
      return "batch * nhead_q * ceil(length / 16) must be at most 2^30 on Hopper";
    }
    if (problem.dtype() != instance_.dtype) return fmt::format("it is for {}", name_of(instance_.dtype));
    if (widest > instance_.tiling.head_dim) {
      return fmt::format("it is for head dimensions up to {}", instance_.tiling.head_dim);
    }
    if (changes_scores(problem) && !instance_.tiling.is_general())
      return "it takes no bias, soft cap, MASK or dropout";
    if (instance_.tiling.scores == Scores::biased && !has_mappable_bias(problem))
      return "it takes a bias of the inputs' type with aligned, contiguous rows";
    return std::nullopt;
  }

  [[nodiscard]] double cost(const Problem& any, const Target& target) const override {
    const fmha::Problem& problem = fmha::problem_of(any);
    const auto cost_of = problem.pass == Pass::forward ? forward_cost : backward_cost;
    // Loading a bias lane by lane about triples a step.
    const bool gathers_bias = instance_.tiling.scores == Scores::general &&
                              problem.spec.algorithm.bias == fmha::BiasKind::elementwise;
    return cost_of(problem, instance_.tiling, target.compute_units) * (gathers_bias ? 3 : 1);
  }

  [[nodiscard]] std::unique_ptr<Schedule> schedule(const Problem& any, const Target& target) const override {
    const fmha::Problem& problem = fmha::problem_of(any);
    return problem.pass == Pass::forward ? schedule_forward(instance_, problem, target)
                                         : schedule_backward(instance_, problem, target);
  }

 private:
  Instance instance_;
};

}  // namespace

void register_fmha_kernels(Registry& registry) {
  for (const DataType dtype : element_types) {
    for (const Tiling& tiling : forward_tilings) {
      registry.register_kernel(
          std::make_shared<FmhaKernel>(Pass::forward, Instance(forward_job, dtype, tiling)));
    }
    for (const Tiling& tiling : backward_tilings) {
      registry.register_kernel(
          std::make_shared<FmhaKernel>(Pass::backward, Instance(backward_job, dtype, tiling)));
    }
  }
}

}  // namespace ck::hopper
