#include "kernels/portable/fmha_side_passes.hpp"

#include <algorithm>
#include <bit>

#include "kernels/portable/enqueue.hpp"
#include "kernels/portable/fmha_side_arguments.hpp"
#include "ops/fmha/score_layout.hpp"

namespace ck::portable {
namespace {

constexpr int scores_per_thread = 16;

Launch side_launch(std::string_view kernel, int64_t blocks) {
  return {kernel, {static_cast<uint32_t>(blocks), 1, 1}, side_threads};
}

int64_t elements_of(const fmha::Problem& problem, ck_fmha_tensor slot) {
  return problem.uses(slot) ? problem.tensors[slot].desc.element_count() : 0;
}

Launch walk_launch(std::string_view kernel, int64_t scores, int per_thread, const Target& target) {
  return side_launch(kernel, striding_grid(ceil_div(scores, per_thread * side_threads), target));
}

fmha::ScoreShape sums_shape(const fmha::Problem& problem, fmha::ScoreShape least) {
  const fmha::ScoreShape dbias = fmha::stored_shape(problem.tensors[CK_FMHA_DBIAS].desc);
  std::ranges::transform(least, dbias, least.begin(), std::ranges::max);
  return least;
}

// The blocks that sum a head's DSINKS. A second launch pays where a thread would wait for many loads in a
// row.
int sink_parts(const fmha::Problem& problem, const Target& target) {
  constexpr int most_rows_alone = 4 * side_threads;
  constexpr int resident_blocks = 8;
  const int64_t rows = elements_of(problem, CK_FMHA_LSE) / problem.shape.heads_q;
  if (!problem.uses(CK_FMHA_DSINKS) || rows <= most_rows_alone) return 1;
  const int64_t filling = ceil_div(resident_blocks * target.compute_units, problem.shape.heads_q);
  return static_cast<int>(
      std::bit_floor<uint64_t>(std::min<int64_t>({rows / side_threads, filling, side_threads})));
}

// About as many as a sequence has queries.
int threads_per_sequence(const fmha::Problem& problem, int parts) {
  const fmha::Shape& shape = problem.shape;
  const int64_t mean = elements_of(problem, CK_FMHA_LSE) / shape.heads_q / std::max(shape.batch, 1);
  return static_cast<int>(std::bit_ceil<uint64_t>(std::min<int64_t>(mean, int64_t{parts} * side_threads)));
}

}  // namespace

SidePasses::SidePasses(const fmha::Problem& problem, const Target& target, WorkspaceLayout& workspace,
                       bool leaves_dbias, const fmha::ScoreShape& least_sums)
    : problem_(problem),
      start_(earliest_start(target)),
      sums_shape_(elements_of(problem, CK_FMHA_DBIAS) > 0 && !leaves_dbias ? sums_shape(problem, least_sums)
                                                                           : fmha::ScoreShape{}),
      clear_sums_(walk_launch(clear_sums_kernel, fmha::entries_of(sums_shape_), scores_per_thread, target)),
      clear_gaps_(
          side_launch(clear_gaps_kernel,
                      ceil_div(std::max(problem.total_q, problem.uses(CK_FMHA_DK) ? problem.total_k : 0),
                               gap_positions_per_block))),
      randval_(walk_launch(randval_kernel, elements_of(problem, CK_FMHA_RANDVAL), scores_per_thread, target)),
      round_dbias_(walk_launch(round_dbias_kernel, leaves_dbias ? 0 : elements_of(problem, CK_FMHA_DBIAS),
                               scores_per_thread, target)),
      sink_parts_(sink_parts(problem, target)),
      sink_gradient_(side_launch(sink_gradient_kernel, sink_parts_ * elements_of(problem, CK_FMHA_DSINKS))),
      sum_sink_parts_(side_launch(sink_parts_kernel, sink_parts_ > 1 ? problem.shape.heads_q : 0)) {
  if (has_blocks(sum_sink_parts_)) sink_part_sums_ = workspace.reserve<float>(sink_gradient_.grid[0]);
  if (!has_blocks(round_dbias_)) return;
  dbias_sums_ = workspace.reserve<float>(fmha::entries_of(sums_shape_));
  fmha::ScoreShape left = sums_shape_;
  for (const int axis : {2, 1, 0}) {
    if (left[axis] == problem.tensors[CK_FMHA_DBIAS].desc.shape[axis]) continue;
    left[axis] = 1;
    folds_.push_back({walk_launch(fold_sums_kernel, fmha::entries_of(left), 1, target), left, axis});
  }
}

void SidePasses::report(std::vector<Launch>& launches) const {
  const auto add = [&](const Launch& launch) {
    if (has_blocks(launch)) launches.push_back(launch);
  };
  add(clear_gaps_);
  add(randval_);
  for (const Fold& fold : folds_) add(fold.launch);
  add(round_dbias_);
  add(sink_gradient_);
  add(sum_sink_parts_);
}

fmha::ScoreTensor SidePasses::dbias_sums(const Bindings& bindings) const {
  if (!has_blocks(round_dbias_)) return {};
  return fmha::dense_scores(dbias_sums_.in(bindings.workspace), sums_shape_);
}

void SidePasses::report_clearing(std::vector<Launch>& launches) const {
  if (has_blocks(clear_sums_)) launches.push_back(clear_sums_);
}

void SidePasses::clear_dbias_sums(const Bindings& bindings, Device& device, void* stream) const {
  enqueue(clear_sums_, ClearSumsArguments{{sums_shape_, clear_sums_.grid[0]}, dbias_sums(bindings)}, device,
          stream, start_);
}

void SidePasses::run(const Bindings& bindings, const fmha::RowStatistic& row_dots, Device& device,
                     void* stream) const {
  if (std::ranges::none_of(std::array{clear_gaps_, randval_, round_dbias_, sink_gradient_}, has_blocks))
    return;
  const auto send = [&](const Launch& launch, const auto& arguments) {
    enqueue(launch, arguments, device, stream, start_);
  };
  const auto walk = [&](const Launch& launch, ck_fmha_tensor slot) {
    return ScoreWalk{fmha::stored_shape(problem_.tensors[slot].desc), launch.grid[0]};
  };
  fmha::Arguments given = problem_.arguments(bindings);
  given.d = row_dots;
  const fmha::Features features = problem_.features(bindings);
  // It reads the starts at once, which is safe only behind a launch of this execution.
  const bool follows_main = problem_.shape.batch > 0 && problem_.total_q > 0 && problem_.total_k > 0;
  enqueue(clear_gaps_, GapArguments{given, features, problem_.pass}, device, stream,
          follows_main ? start_ : GpuDevice::Start::after_previous);
  if (features.randval.data != nullptr)
    send(randval_, RandvalArguments{walk(randval_, CK_FMHA_RANDVAL), given.shape, features});
  const fmha::ScoreTensor sums = dbias_sums(bindings);
  const std::array strides{sums.batch_stride, sums.head_stride, sums.query_stride, sums.key_stride};
  for (const auto& [launch, left, axis] : folds_)
    send(launch, FoldSumsArguments{{left, launch.grid[0]}, sums, sums_shape_[axis], strides[axis]});
  send(round_dbias_,
       RoundDbiasArguments{walk(round_dbias_, CK_FMHA_DBIAS), sums, features.dbias, problem_.bias_dtype});
  const SinkGradientArguments sinks{given, features, threads_per_sequence(problem_, sink_parts_), sink_parts_,
                                    sink_part_sums_.in(bindings.workspace)};
  send(sink_gradient_, sinks);
  send(sum_sink_parts_, sinks);
}

}  // namespace ck::portable
