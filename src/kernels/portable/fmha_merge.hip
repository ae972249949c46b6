// Merges the results of the blocks that have shared out the keys of a forward pass.
#include "kernels/portable/entries.hpp"
#include "kernels/portable/fmha_merge_outputs.hpp"
#include "kernels/portable/fmha_merged_shares.hpp"
#include "tile/arch/early_start.hpp"

namespace ck::portable {
namespace {

// A share's sums as they stand.
struct RawShares {
  CK_DEVICE static MergedShares read(const ShareResults& results, int share, int channel,
                                     const float* /*sink*/) {
    const auto half = [&](int index) {
      return tile::load_global<tile::Chunk>(
          results.sums().at(share, channel + (index * MergedShares::channels / 2)));
    };
    return {std::bit_cast<decltype(MergedShares::sums)>(std::array{half(0), half(1)}),
            tile::load_global<KeySplit::Header>(results.header(share)).softmax};
  }
};

// An output is the sums of a softmax whose reference is its LSE, and whose weights add up to 1.
template <class Element>
struct OutputShares {
  CK_DEVICE static MergedShares read(const ShareResults& results, int share, int channel, const float* sink) {
    const auto lse = tile::load_global<float>(results.header(share));
    const auto output = tile::load_global<tile::Chunk>(results.sums().at(share, channel / 2));
    MergedShares read;
    if (lse != fmha::hidden_score) read.softmax = {lse * fmha::log2_e, 1};
    static_for<MergedShares::channels / 2>([&](int pair) {
      const auto values = tile::unpack<Element>(output.words[pair]);
      read.sums[2 * pair] = values.x;
      read.sums[(2 * pair) + 1] = values.y;
    });
    if (share == 0 && sink != nullptr) read.add_sink(*sink);
    return read;
  }
};

// A team of neighbouring lanes divides the shares of one chunk of channels, always in the same way.
template <class Element, class Shares>
CK_KERNEL(merge_threads, 4)
fmha_merge(const KernelArguments args) {
  const BlockPlace place(args);
  const auto sequence = SequenceView::in_either_mode(args, place.batch);
  const int team = args.split.team;
  const int member = tile::thread_index() % team;
  const int chunks_per_row = ceil_div(args.shape.hdim_v, MergedShares::channels);
  const int chunks = sequence.queries() * args.shape.heads_q * chunks_per_row;
  const int per_block = merge_threads / team;
  sequence.for_own_tiles(
      place.first_tile, ceil_div(chunks, per_block), [&](const SequenceView& /*view*/, int index) {
        const int wanted = (index * per_block) + (tile::thread_index() / team);
        const int chunk = std::min(wanted, chunks - 1);
        const int channel = chunk % chunks_per_row * MergedShares::channels;
        const int head = chunk / chunks_per_row % args.shape.heads_q;
        const int query = chunk / chunks_per_row / args.shape.heads_q;
        const ShareResults results(sequence, head, query);
        const float* const sink = args.features.sinks.data == nullptr ? nullptr : &args.features.sinks[head];
        MergedShares merged;
        tile::await_earlier_results();
        CK_ROLLED
        for (int first = member; first < args.split.shares.value();
             first += KeySplit::merged_at_once * team) {
          MergedShares some[KeySplit::merged_at_once];
          static_for<KeySplit::merged_at_once>([&](int i) {
            const int share = first + (i * team);
            if (share < args.split.shares.value()) some[i] = Shares::read(results, share, channel, sink);
          });
          static_for<KeySplit::merged_at_once>([&](int i) { merged.take_in(some[i]); });
        }
        merged.take_in_team(team);
        if (member == 0 && wanted == chunk) merged.write_output<Element>(sequence, head, query, channel);
      });
  // Even without work, it must not end before the main kernel has.
  tile::await_earlier_results();
}

}  // namespace

void add_merge_entries(std::vector<Entry>& entries) {
  for_each_type([&]<class Element>(Element, DataType dtype) {
    entries.push_back(
        {family.kernel_name(merge_task, dtype), tile::kernel_handle<fmha_merge<Element, RawShares>>()});
    if constexpr (family.backend == Backend::cuda)
      entries.push_back(
          {merge_outputs_name(dtype), tile::kernel_handle<fmha_merge<Element, OutputShares<Element>>>()});
  });
}

}  // namespace ck::portable
