#include "kernels/portable/fmha_side_passes.hpp"

#include <algorithm>
#include <bit>

#include "kernels/portable/enqueue.hpp"
#include "kernels/portable/fmha_side_arguments.hpp"
#include "ops/fmha/score_layout.hpp"

namespace ck::portable {
namespace {

Launch side_launch(std::string_view kernel, int64_t blocks) {
  return {kernel, {static_cast<uint32_t>(blocks), 1, 1}, side_threads};
}

int64_t elements_of(const fmha::Problem& problem, ck_fmha_tensor slot) {
  return problem.uses(slot) ? problem.tensors[slot].desc.element_count() : 0;
}

int64_t blocks_to_walk(int64_t scores, const Target& target) {
  constexpr int scores_per_thread = 16;
  constexpr int blocks_per_unit = 32;
  return std::min<int64_t>(ceil_div(scores, scores_per_thread * side_threads),
                           int64_t{blocks_per_unit} * target.compute_units);
}

// About as many as a sequence has queries.
int threads_per_sequence(const fmha::Problem& problem) {
  const fmha::Shape& shape = problem.shape;
  const int64_t mean = elements_of(problem, CK_FMHA_LSE) / shape.heads_q / std::max(shape.batch, 1);
  return static_cast<int>(std::bit_ceil<uint64_t>(std::min<int64_t>(mean, side_threads)));
}

}  // namespace

SidePasses::SidePasses(const fmha::Problem& problem, const Target& target, WorkspaceLayout& workspace,
                       bool leaves_dbias)
    : problem_(problem),
      clear_gaps_(
          side_launch(clear_gaps_kernel,
                      ceil_div(std::max(problem.total_q, problem.uses(CK_FMHA_DK) ? problem.total_k : 0),
                               gap_positions_per_block))),
      randval_(side_launch(randval_kernel, blocks_to_walk(elements_of(problem, CK_FMHA_RANDVAL), target))),
      round_dbias_(
          side_launch(round_dbias_kernel,
                      leaves_dbias ? 0 : blocks_to_walk(elements_of(problem, CK_FMHA_DBIAS), target))),
      sink_gradient_(side_launch(sink_gradient_kernel, elements_of(problem, CK_FMHA_DSINKS))) {
  if (has_blocks(round_dbias_)) dbias_sums_ = workspace.reserve<float>(elements_of(problem, CK_FMHA_DBIAS));
}

void SidePasses::report(std::vector<Launch>& launches) const {
  std::ranges::copy_if(std::array{clear_gaps_, randval_, round_dbias_, sink_gradient_},
                       std::back_inserter(launches), has_blocks);
}

fmha::ScoreTensor SidePasses::dbias_sums(const Bindings& bindings) const {
  if (!has_blocks(round_dbias_)) return {};
  return fmha::dense_scores(dbias_sums_.in(bindings.workspace),
                            fmha::stored_shape(problem_.tensors[CK_FMHA_DBIAS].desc));
}

void SidePasses::run(const Bindings& bindings, const fmha::RowStatistic& row_dots, Device& device,
                     void* stream) const {
  if (std::ranges::none_of(std::array{clear_gaps_, randval_, round_dbias_, sink_gradient_}, has_blocks))
    return;
  fmha::Arguments given = problem_.arguments(bindings);
  const fmha::Features features = problem_.features(bindings);
  const auto walk = [&](const Launch& launch, ck_fmha_tensor slot) {
    return ScoreWalk{fmha::stored_shape(problem_.tensors[slot].desc), launch.grid[0]};
  };
  enqueue(clear_gaps_, GapArguments{given, features, problem_.pass}, device, stream);
  if (features.randval.data != nullptr) {
    enqueue(randval_, RandvalArguments{walk(randval_, CK_FMHA_RANDVAL), given.shape, features}, device,
            stream);
  }
  enqueue(round_dbias_,
          RoundDbiasArguments{walk(round_dbias_, CK_FMHA_DBIAS), dbias_sums(bindings), features.dbias,
                              problem_.bias_dtype},
          device, stream);
  given.d = row_dots;
  enqueue(sink_gradient_, SinkGradientArguments{given, features, threads_per_sequence(problem_)}, device,
          stream);
}

}  // namespace ck::portable
