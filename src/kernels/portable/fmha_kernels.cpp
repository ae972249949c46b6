// What the portable attention kernels take, and what they cost.
#include "kernels/portable/fmha_kernels.hpp"

#include <algorithm>
#include <cmath>

#include "base/message.hpp"
#include "kernels/portable/fmha_instances.hpp"
#include "kernels/portable/fmha_schedule.hpp"
#include "kernels/portable/shared_limits.hpp"

namespace ck::portable {
namespace {

using fmha::Pass;

// A kernel that is tuned for one architecture comes first wherever it accepts.
constexpr int priority = -1;

// Roughly what a compute unit of a recent card manages.
constexpr double flops_per_us = 3e6;
constexpr double bytes_per_us = 6e4;
constexpr double barriers_us = 0.3;  // in each step

constexpr bool keeps_to_spec(const Tiling& tiling) {
  const fmha::Spec spec = fmha::make_spec({.signature = {.hdim_q = tiling.dims.q, .hdim_v = tiling.dims.v}});
  return tiling.keys == spec.block_n0 && tiling.waves * amd.lanes == spec.block_size;
}
static_assert(std::ranges::all_of(amd.backward, keeps_to_spec));

Stage row_stage(const Family& family, Pass pass, DataType dtype) {
  return {pass, family.kernel_name(pass, dtype), row_stage_queries, row_stage_threads};
}

// What all five ops have in common. As it stands, it is one of the stages that only go over rows.
class FmhaKernel : public Kernel {
 public:
  FmhaKernel(const Family& family, Pass pass, DataType dtype)
      : FmhaKernel(family, pass, dtype, family.kernel_name(pass, dtype), "any",
                   {.tile_shape = {row_stage_queries, 1, 1},
                    .wave_shape = {row_stage_threads / family.lanes, 1, 1}}) {
    stages_ = {row_stage(family, pass, dtype)};
  }

  [[nodiscard]] Refusal refusal(const Problem& any, const Target& target) const override {
    const fmha::Problem& problem = fmha::problem_of(any);
    if (shared_bytes_per_block(target) == 0) return "the CUDA kernels need sm_80 or later";
    if (problem.dtype() == DataType::fp32) return "GPU attention takes dtype fp16 or bf16, not fp32";
    // An AMD target shows the slots and the geometry that every feature has, or will have.
    if (target.backend != Backend::hip || !target.only_plans) {
      if (const Refusal missing = missing_feature(problem)) return missing;
    }
    for (const Stage& stage : stages_) {
      if (!stage.launch(problem.shape)) return "batch, heads and length need more blocks than a grid holds";
    }
    if (problem.dtype() != dtype_) return "it is for another dtype or head dimension";
    return std::nullopt;
  }

  [[nodiscard]] double cost(const Problem& any, const Target& target) const override {
    const fmha::Shape& shape = fmha::problem_of(any).shape;
    const double rows = static_cast<double>(shape.batch) * shape.heads_q * shape.seqlen_q;
    return rows * 3 * (shape.hdim_q + shape.hdim_v) / (bytes_per_us * target.compute_units);
  }

  [[nodiscard]] std::unique_ptr<Schedule> schedule(const Problem& any,
                                                   const Target& /*target*/) const override {
    return schedule_stages(stages_, fmha::problem_of(any));
  }

 protected:
  FmhaKernel(const Family& family, Pass pass, DataType dtype, std::string name, std::string layouts,
             const KernelKey::Algorithm& algorithm)
      : Kernel(std::move(name), family.backend,
               {.signature = {std::string(name_of(pass)), std::string(name_of(dtype)), std::move(layouts),
                              "general"},
                .algorithm = algorithm,
                .architecture = std::string(family.architecture)}),
        dtype_(dtype) {}

  std::vector<Stage> stages_;  // the main one first

 private:
  static Refusal missing_feature(const fmha::Problem& problem) {
    if (const auto feature = problem.first_extra_feature()) {
      return fmt::format("{} is not supported by the portable GPU kernels", *feature);
    }
    const bool sums_dq = problem.pass == Pass::backward || problem.pass == Pass::dqdkdv;
    if (sums_dq && problem.spec.algorithm.is_deterministic) {
      return "is_deterministic is not supported by the portable GPU kernels, which sum DQ in any order";
    }
    return std::nullopt;
  }

  DataType dtype_;
};

// An op that computes scores, in one tiling.
class TiledKernel final : public FmhaKernel {
 public:
  TiledKernel(const Family& family, Pass pass, DataType dtype, const Tiling& tiling)
      : FmhaKernel(family, pass, dtype, family.kernel_name(pass, dtype, tiling),
                   fmt::format("d{}v{}", tiling.dims.q, tiling.dims.v), algorithm_of(pass, tiling)),
        tiling_(tiling),
        is_forward_(pass == Pass::forward) {
    const Pass main = is_forward_ ? Pass::forward : Pass::dqdkdv;
    stages_ = {{main, family.kernel_name(main, dtype, tiling), is_forward_ ? tiling.queries : tiling.keys,
                tiling.waves * family.lanes}};
    if (pass != Pass::backward) return;
    for (const Pass stage : {Pass::ograd_dot_o, Pass::convert_dq})
      stages_.push_back(row_stage(family, stage, dtype));
  }

  [[nodiscard]] Refusal refusal(const Problem& any, const Target& target) const override {
    if (const Refusal common = FmhaKernel::refusal(any, target)) return common;
    if (fmha::problem_of(any).spec.signature.hdim_q != tiling_.dims.q)
      return "it is for another dtype or head dimension";
    const int bytes = is_forward_ ? ForwardLayout(tiling_).bytes() : BackwardLayout(tiling_).bytes();
    if (bytes > shared_bytes_per_block(target)) {
      return fmt::format("it needs {} bytes of shared memory, more than {} has", bytes, target.architecture);
    }
    return std::nullopt;
  }

  // Each step multiplies, and moves its streamed rows: two of 16 bits, and backward one of fp32 too.
  [[nodiscard]] double cost(const Problem& any, const Target& target) const override {
    const fmha::Problem& problem = fmha::problem_of(any);
    const fmha::Shape& shape = problem.shape;
    const Stage& main = stages_.front();
    const auto [tiles, heads, batch] = main.blocks(shape);
    const double rounds = std::ceil(static_cast<double>(tiles * heads * batch) / target.compute_units);
    const int streamed = is_forward_ ? tiling_.keys : tiling_.queries;
    const double seen = problem.visibility(problem.window).visible_pairs() /
                        std::max(is_forward_ ? shape.seqlen_q : shape.seqlen_k, 1);
    const double steps = std::ceil(seen / streamed) * (is_forward_ ? 1 : shape.group_size());
    const double channels = streamed * (tiling_.dims.q + tiling_.dims.v);
    const double flops = (is_forward_ ? 2 : 5) * channels * main.tile_length;
    const double bytes = (is_forward_ ? 2 : 4) * channels;
    return rounds * steps * ((flops / flops_per_us) + (bytes / bytes_per_us) + barriers_us);
  }

 private:
  static KernelKey::Algorithm algorithm_of(Pass pass, const Tiling& tiling) {
    return {.tile_shape = {tiling.queries, tiling.keys, tiling.dims.q},
            .wave_shape = pass == Pass::forward
                              ? Extent3{tiling.waves, 1, 1}
                              : Extent3{1, tiling.waves / tiling.channel_splits, tiling.channel_splits},
            .warp_tile_shape = {16, 16, 16},
            .stages = stages};
  }

  Tiling tiling_;
  bool is_forward_;
};

}  // namespace

void register_fmha_kernels(Registry& registry) {
  for (const Family& family : {amd, nvidia}) {
    for (const DataType dtype : {DataType::fp16, DataType::bf16}) {
      for (const Pass pass : {Pass::forward, Pass::backward, Pass::dqdkdv}) {
        for (const Tiling& tiling : pass == Pass::forward ? family.forward : family.backward) {
          registry.register_kernel(std::make_shared<TiledKernel>(family, pass, dtype, tiling), priority);
        }
      }
      for (const Pass pass : {Pass::ograd_dot_o, Pass::convert_dq}) {
        registry.register_kernel(std::make_shared<FmhaKernel>(family, pass, dtype), priority);
      }
    }
  }
}

}  // namespace ck::portable
