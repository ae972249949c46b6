#include "kernels/portable/fmha_shared_keys.hpp"

#include <algorithm>
#include <bit>

#include "kernels/portable/enqueue.hpp"
#include "kernels/portable/fmha_covered_queries.hpp"
#include "kernels/portable/fmha_instances.hpp"
#include "kernels/portable/grid.hpp"
#include "kernels/portable/required_grid.hpp"
#include "ops/fmha/query_rows.hpp"
#include "tile/fragment.hpp"

namespace ck::portable {
namespace {

int floats_per_share(const fmha::Problem& problem) {
  return KeySplit::header_floats + round_up(problem.shape.hdim_v, tile::fragment_size);
}

}  // namespace

// Every row of Q has room for its shares' results, even one that lies in a gap.
int most_key_shares(const fmha::Problem& problem) {
  constexpr int64_t most = 512;
  constexpr int64_t most_floats = 16 << 20;
  if (problem.shape.batch > max_outer_axis) return 1;
  const int64_t rows = std::max<int64_t>(fmha::all_query_rows(problem), 1);
  return static_cast<int>(std::clamp<int64_t>(most_floats / rows / floats_per_share(problem), 1, most));
}

SharedKeys::SharedKeys(const fmha::Problem& problem, const Target& target, int shares,
                       std::string_view merge_kernel, WorkspaceLayout& workspace)
    : problem_(problem),
      start_(earliest_start(target)),
      split_{.heads_per_tile = FastDivisor(problem.shape.group_size()),
             .shares = FastDivisor(shares),
             .results = {}},
      merge_{merge_kernel, {0, 1, 1}, merge_threads} {
  if (shares == 1) return;
  const fmha::Shape& shape = problem.shape;
  split_.floats_per_share = floats_per_share(problem);
  split_.team =
      std::min<int>(std::bit_ceil<unsigned>(ceil_div(shares, KeySplit::merged_at_once)), nvidia.lanes);
  results_ = fmha::reserve_rows(problem, shares * split_.floats_per_share, workspace);
  const int64_t chunks =
      covered_queries(problem) * shape.heads_q * ceil_div(shape.hdim_v, KeySplit::merged_channels);
  blocks_ = {static_cast<int>(ceil_div(chunks * split_.team, merge_threads)), 1, shape.batch};
  merge_.grid = required_grid({blocks_[0], 1, shape.batch}, merge_threads);
}

KeySplit SharedKeys::split(void* workspace) const {
  KeySplit split = split_;
  const int shares = split.shares.value();
  if (shares > 1)
    split.results = fmha::rows_at(problem_, results_.in(workspace), shares * split.floats_per_share);
  return split;
}

void SharedKeys::report(std::vector<Launch>& launches) const {
  if (has_blocks(merge_)) launches.push_back(merge_);
}

void SharedKeys::merge(KernelArguments args, Device& device, void* stream) const {
  args.blocks = blocks_;
  enqueue(merge_, args, device, stream, start_);
}

}  // namespace ck::portable
