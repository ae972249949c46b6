// CUDA contexts of the caller's: one that is current, and one that a stream belongs to.
#include <ckplan/ckplan.hpp>

#include "mock_gpu/gpus.hpp"
#include "support/attribute_list.hpp"
#include "support/require.hpp"

namespace ck::test {
namespace {

// Its teams take a cooperative launch on all of the device, where they fit.
void execute_teams(mock::Stream* stream) {
  const AttributeList list("dtype=bf16 tokens=2000 n=4 channels=256 kernel=hopper_mhc_pre_bf16");
  ckplan::Plan plan("mhc_pre", "cuda:0", list.attributes());
  const auto scratch = plan.bind_scratch();
  require_ok(ck_plan_execute(plan.handle(), stream));
}

mock::GreenContext after_executing_while_current(mock::GreenContext context) {
  mock::current_device() = context.device;
  mock::current_green_context() = &context;
  execute_teams(nullptr);
  require(mock::current_device() == context.device && mock::current_green_context() == &context,
          "the caller's context to be current still");
  mock::current_device() = -1;
  mock::current_green_context() = nullptr;
  return context;
}

mock::GreenContext after_executing_on_a_stream(mock::GreenContext context) {
  mock::Stream stream{.context = &context};
  execute_teams(&stream);
  return context;
}

struct Problem {
  const char* op;
  const char* attributes;
};

// Clusters of more than two blocks share their keys, their K or their operands.
constexpr Problem clustered[]{{"fmha_fwd", "dtype=bf16 batch=1 nhead_q=2 seqlen_q=1 seqlen_k=1500 hdim_q=64"},
                              {"gemm", "dtype=bf16 m=304 n=256 k=3008 kernel=hopper_gemm_bf16_64x64"},
                              {"gemm", "dtype=bf16 m=664 n=1232 k=5048 kernel=hopper_gemm_bf16_128x64"},
                              {"gemm", "dtype=bf16 m=8 n=64 k=4000 kernel=hopper_gemm_bf16_16x32_thin"},
                              {"gemm", "dtype=bf16 m=192 n=192 k=1030 kernel=hopper_gemm_bf16_64x64_direct"}};

mock::GreenContext after_clusters(const Problem& problem, mock::GreenContext context) {
  mock::Stream stream{.context = &context};
  const AttributeList list(problem.attributes);
  ckplan::Plan plan(problem.op, "cuda:0", list.attributes());
  const auto scratch = plan.bind_scratch();
  require_ok(ck_plan_execute(plan.handle(), &stream));
  return context;
}

}  // namespace
}  // namespace ck::test

int main() {  // NOLINT(bugprone-exception-escape): one fails the test
  using namespace ck::test;
  // The stream comes first, so that the primary context has run the kernels before another one does.
  for (const auto after_executing : {after_executing_on_a_stream, after_executing_while_current}) {
    require(after_executing({.multiprocessors = 132}).cooperative_launches == 1, "teams in a large context");
    const auto small = after_executing({.multiprocessors = 16});
    require(small.launches > 0 && small.cooperative_launches == 0, "other kernels in a small context");
  }
  for (const Problem& problem : clustered) {
    require(after_clusters(problem, {.multiprocessors = 16}).cluster_launches == 1,
            "clusters where they fit");
    const auto tiny = after_clusters(problem, {.multiprocessors = 2});
    require(tiny.launches > 0 && tiny.cluster_launches == 0, "single blocks in a tiny context");
  }
  require(after_executing_while_current({.device = 1, .multiprocessors = 114}).launches == 0,
          "no launch in another device's context");
}
