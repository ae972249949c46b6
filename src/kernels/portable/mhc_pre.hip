// What follows the projection's raw sums: the gates and the mix of mhc_pre, and the output of mhc_project.
#include "kernels/portable/entries.hpp"
#include "kernels/portable/mhc_gates.hpp"
#include "kernels/portable/mhc_segments.hpp"
#include "tile/arch/early_start.hpp"

namespace ck::portable {
namespace {

// u = sum over i of pre[i] x[i]
template <int Bound, class Channels>
CK_DEVICE void mix(const MixWork& work, const Channels& channels, int token, int channel) {
  constexpr int chunks = mix_chunks(Bound);
  const mhc::PreArguments& pre = work.gates.pre;
  const int chunk_pitch = work.segments.lanes() * Channels::count;
  const PreGate<Bound> pre_gate(work.gates, token);
  std::array<tile::Chunk, Bound> x[chunks];
  static_for<chunks>([&](int chunk) {
    x[chunk] = load_streams<Bound>(channels, pre.x, token, pre.sizes.n, channel + (chunk * chunk_pitch),
                                   Reuse::never);
  });
  const float gates = pre_gate.value();
  typename Channels::Values sums[chunks]{};
  static_for<Bound>([&](int stream) {
    const float gate = of_stream<Bound>(gates, stream);
    static_for<chunks>([&](int chunk) { add_scaled<Channels>(sums[chunk], gate, x[chunk][stream]); });
  });
  static_for<chunks>([&](int chunk) {
    channels.store(pre.u, token, 0, channel + (chunk * chunk_pitch), sums[chunk], Reuse::never);
  });
}

template <int Bound>
CK_KERNEL(mhc_threads, 3)
mhc_mix(const MixWork work) {
  const mhc::Sizes& sizes = work.gates.pre.sizes;
  const auto block = static_cast<int>(tile::block_index()[0]);
  const int first_mixer = gate_blocks(sizes.tokens, Bound);
  if (block < first_mixer) {
    write_gates<Bound, Bound <= few_streams ? most_mixed_splits : 2>(work.gates, block);
    return;
  }
  tile::await_earlier_results();
  with_access(work.access, sizes.channels, work.segments.lanes(), [&]<class Channels>(Channels channels) {
    for_each_segment<Channels>(work.segments, sizes, block - first_mixer,
                               [&](int token, int channel) { mix<Bound>(work, channels, token, channel); });
  });
}

// The gates of few streams alone, after a kernel that has mixed the streams itself.
CK_KERNEL(mhc_threads, 1)
mhc_gates(const GatesWork work) {
  write_gates<few_streams, 8>(work, static_cast<int>(tile::block_index()[0]));
}

// A group of lanes has one column of a token's raw sums.
CK_KERNEL(mhc_threads, 4)
mhc_totals(const TotalsWork work) {
  const mhc::Sizes& sizes = work.sizes;
  const int thread = (static_cast<int>(tile::block_index()[0]) * mhc_threads) + tile::thread_index();
  const int token = thread / work.lanes / work.sums.columns;
  const int column = thread / work.lanes % work.sums.columns;
  if (work.totals.data != nullptr) tile::let_next_start();  // which is the mix
  tile::await_earlier_results();
  const auto [sum, squares] = totals<splits_per_batch>(work.sums, token < sizes.tokens ? token : 0,
                                                       std::array{column, sizes.gates()}, work.lanes);
  if (token >= sizes.tokens || thread % work.lanes > 0) return;
  if (work.totals.data != nullptr) {
    work.totals.row(0, token)[column] = sum;
  } else if (column < sizes.gates()) {
    work.project.out(token, column) =
        mhc::projected(work.project, sizes.group_of(column), sum, mhc::inverse_norm(squares, sizes.width()));
  }
}

}  // namespace

void add_mhc_pre_entries(std::vector<Entry>& entries) {
  for_each_bound([&]<int Bound>() {
    entries.push_back({mhc_entry("mix", Bound), tile::kernel_handle<mhc_mix<Bound>>()});
  });
  entries.push_back({std::string(mhc_gates_entry), tile::kernel_handle<mhc_gates>()});
  entries.push_back({std::string(mhc_totals_entry), tile::kernel_handle<mhc_totals>()});
}

}  // namespace ck::portable
