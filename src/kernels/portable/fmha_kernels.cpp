// The geometry of attention on AMD, so that plans for AMD targets can be made and inspected.
// The library has no HIP module, so no device can be asked to run these.
#include "kernels/portable/fmha_kernels.hpp"

#include "base/integer.hpp"
#include "base/message.hpp"
#include "base/workspace.hpp"
#include "kernels/portable/grid.hpp"
#include "ops/fmha/problem.hpp"

namespace ck::portable {
namespace {

using fmha::Pass;

constexpr int queries_per_block = 128;
constexpr int keys_per_forward_step = 64;
constexpr int queries_per_backward_step = 32;
constexpr int lanes_per_wave = 64;

constexpr bool tiles_keys(Pass pass) { return pass == Pass::backward || pass == Pass::dqdkdv; }

// A backward block owns keys and loops over the query heads of their group. The others own queries.
std::optional<std::array<uint32_t, 3>> grid_of(Pass pass, const fmha::Problem& problem) {
  const fmha::Shape& shape = problem.shape;
  if (tiles_keys(pass)) {
    return fold_grid({ceil_div(shape.seqlen_k, problem.spec.block_n0), shape.heads_k, shape.batch},
                     problem.spec.block_size);
  }
  return fold_grid({ceil_div(shape.seqlen_q, queries_per_block), shape.heads_q, shape.batch},
                   problem.spec.block_size);
}

// fmha_bwd is its three stages, and reports the middle one first.
std::vector<Pass> stages_of(Pass pass) {
  if (pass == Pass::backward) return {Pass::dqdkdv, Pass::ograd_dot_o, Pass::convert_dq};
  return {pass};
}

std::string kernel_name(Pass pass, const fmha::Signature& signature) {
  return fmt::format("portable_{}_{}_d{}", name_of(pass), name_of(signature.dtype), signature.hdim_q);
}

KernelKey kernel_key(Pass pass, const fmha::Spec& spec) {
  const fmha::Signature& signature = spec.signature;
  const int waves = spec.block_size / lanes_per_wave;
  KernelKey key{
      .signature = {.op = std::string(name_of(pass)),
                    .types = std::string(name_of(signature.dtype)),
                    .layouts = fmt::format("d{}v{}", signature.hdim_q, signature.hdim_v),
                    .epilogue = "general"},
      .algorithm = {.tile_shape = {queries_per_block, 1, signature.hdim_q}, .wave_shape = {waves, 1, 1}},
      .architecture = "gfx9"};
  if (pass == Pass::forward) key.algorithm.tile_shape.n = keys_per_forward_step;
  if (tiles_keys(pass)) {
    key.algorithm.tile_shape = {queries_per_backward_step, spec.block_n0, signature.hdim_q};
    key.algorithm.wave_shape = {1, waves, 1};
  }
  if (computes_scores(pass)) key.algorithm.warp_tile_shape = {16, 16, 16};
  return key;
}

class PlanOnlySchedule final : public Schedule {
 public:
  void run(const Bindings& /*bindings*/, Device& /*device*/, void* /*stream*/) const override {
    fail(CK_ERROR_UNSUPPORTED, "{} only plans: it has no compiled code", launches.front().kernel);
  }
};

class FmhaKernel final : public Kernel {
 public:
  FmhaKernel(Pass pass, const fmha::Spec& spec)
      : Kernel(kernel_name(pass, spec.signature), Backend::hip, kernel_key(pass, spec)),
        signature_(spec.signature) {
    for (const Pass stage : stages_of(pass)) stages_.push_back({stage, kernel_name(stage, signature_)});
  }

  [[nodiscard]] Refusal refusal(const Problem& any, const Target& /*target*/) const override {
    const fmha::Problem& problem = fmha::problem_of(any);
    if (problem.dtype() == DataType::fp32) return "GPU attention takes dtype fp16 or bf16, not fp32";
    if (problem.dtype() != signature_.dtype || problem.spec.signature.hdim_q != signature_.hdim_q) {
      return "it is for another dtype or head dimension";
    }
    for (const Stage& stage : stages_) {
      if (!grid_of(stage.pass, problem)) return "batch, heads and length need more blocks than a grid holds";
    }
    return std::nullopt;
  }

  // Exactly one instance takes any problem, so there is nothing to compare.
  [[nodiscard]] double cost(const Problem& /*problem*/, const Target& /*target*/) const override { return 0; }

  [[nodiscard]] std::unique_ptr<Schedule> schedule(const Problem& any,
                                                   const Target& /*target*/) const override {
    const fmha::Problem& problem = fmha::problem_of(any);
    auto schedule = std::make_unique<PlanOnlySchedule>();
    for (const Stage& stage : stages_) {
      schedule->launches.push_back({stage.kernel, grid_of(stage.pass, problem).value_or(Launch{}.grid),
                                    static_cast<uint32_t>(problem.spec.block_size)});
    }
    if (problem.pass == Pass::backward) {
      WorkspaceLayout layout;
      layout.reserve<float>(problem.tensors[CK_FMHA_Q].desc.element_count());    // DQ_ACC
      layout.reserve<float>(problem.tensors[CK_FMHA_LSE].desc.element_count());  // D
      schedule->workspace_bytes = layout.bytes();
    }
    return schedule;
  }

 private:
  struct Stage {
    Pass pass;
    std::string kernel;
  };

  fmha::Signature signature_;
  std::vector<Stage> stages_;
};

}  // namespace

void register_fmha_kernels(Registry& registry) {
  for (const Pass pass : {Pass::forward, Pass::backward, Pass::ograd_dot_o, Pass::dqdkdv, Pass::convert_dq}) {
    for (const DataType dtype : {DataType::fp16, DataType::bf16}) {
      for (const auto [hdim_q, hdim_v] : fmha::instance_head_dims) {
        const fmha::Spec spec =
            fmha::make_spec({.signature = {.dtype = dtype, .hdim_q = hdim_q, .hdim_v = hdim_v}});
        registry.register_kernel(std::make_shared<FmhaKernel>(pass, spec));
      }
    }
  }
}

}  // namespace ck::portable
