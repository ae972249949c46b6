#pragma once

#include "kernels/portable/fmha_shares.hpp"

namespace ck::portable {

// A query's softmax over some shares of the keys, with a chunk of its weighted sums.
struct alignas(16) MergedShares {
  static constexpr int channels = KeySplit::merged_channels;
  static_assert(channels == wave::GlobalMatrix<uint16_t>::chunk_size);

  CK_DEVICE void take_in(const MergedShares& other) {
    const fmha::OnlineSoftmax::Factors factors = softmax.merge(other.softmax, FastExp2{});
    static_for<channels>([&](int i) { sums[i] = (factors.own * sums[i]) + (factors.other * other.sums[i]); });
  }

  // Each `team` neighbouring lanes take in each other's.
  CK_DEVICE void take_in_team(int team) {
    CK_ROLLED
    for (int mask = 1; mask < team; mask *= 2) {
      MergedShares other{.softmax = {tile::shuffle_xor(softmax.reference, mask),
                                     tile::shuffle_xor(softmax.total_weight, mask)}};
      static_for<channels>([&](int i) { other.sums[i] = tile::shuffle_xor(sums[i], mask); });
      take_in(other);
    }
  }

  CK_DEVICE void add_sink(float sink) { scale(softmax.add_sink(sink, FastExp2{})); }

  // Once it has all shares: the chunk of O, and with the first chunk LSE.
  template <class Element>
  CK_DEVICE void write_output(const SequenceView& sequence, int head, int query, int channel) {
    const KernelArguments& args = sequence.args;
    scale(softmax.normalizer());
    sequence.queries_of(args.o, head, args.shape.hdim_v)
        .write(query, channel, wave::rounded_chunk<Element>(halves()[0], halves()[1]));
    if (channel == 0) sequence.statistic(args.lse, head, query) = softmax.lse();
  }

  CK_DEVICE void write_share(const ShareResults& results, int share, int channel) const {
    static_for<2>([&](int half) {
      tile::store_global(results.sums().at(share, channel + (half * channels / 2)), halves()[half]);
    });
    if (channel == 0) tile::store_global(results.header(share), KeySplit::Header{softmax});
  }

  std::array<float, channels> sums{};
  fmha::OnlineSoftmax softmax{};

 private:
  CK_DEVICE void scale(float factor) {
    static_for<channels>([&](int i) { sums[i] *= factor; });
  }

  [[nodiscard]] CK_DEVICE std::array<tile::Chunk, 2> halves() const {
    return std::bit_cast<std::array<tile::Chunk, 2>>(sums);
  }
};

}  // namespace ck::portable
