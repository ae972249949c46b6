// Attention forward with every feature, in either mode. For few queries it also stacks a group's heads in one
// tile, and shares the keys out among blocks, whose results a second kernel merges.
#include "kernels/portable/entries.hpp"
#include "kernels/portable/fmha_feature_scores.hpp"
#include "kernels/portable/fmha_query_owner.hpp"
#include "kernels/portable/fmha_wave_softmax.hpp"
#include "ops/fmha/masked_keys.hpp"

namespace ck::portable {
namespace {

// The results of a query's shares, one in each row.
class ShareResults {
 public:
  CK_DEVICE ShareResults(const SequenceView& sequence, int head, int query)
      : split_(sequence.args.split),
        first_(sequence.queries_of<float>(split_.results, head, 0).at(query, 0)) {}

  [[nodiscard]] CK_DEVICE void* header(int share) const { return first_ + (share * split_.floats_per_share); }

  [[nodiscard]] CK_DEVICE wave::GlobalMatrix<float> sums() const {
    return {first_ + KeySplit::header_floats, split_.floats_per_share, 1, split_.shares,
            split_.floats_per_share - KeySplit::header_floats};
  }

 private:
  const KeySplit& split_;
  float* first_;
};

template <class Element>
CK_DEVICE bool is_finite(const tile::Chunk& chunk) {
  float zero = 0;
  static_for<4>([&](int word) {
    const auto pair = tile::unpack<Element>(chunk.words[word]);
    zero = fmaf(pair.x, 0, fmaf(pair.y, 0, zero));
  });
  return zero == 0;
}

template <class Element, int Instance>
struct GeneralForward : QueryOwner<Element, Job::general_forward, Instance> {
  using Block = QueryOwner<Element, Job::general_forward, Instance>;
  using Block::keys, Block::queries, Block::rows, Block::threads, Block::tiling;
  using KeyStream = Block::KeyStream;
  using WaveScores = FeatureScores<Element, RowsAre::queries, rows, keys>;
  using Softmax = WaveSoftmax<rows, keys, tiling.dims.v>;
  using Output = Softmax::Output;

  CK_DEVICE static void run(const KernelArguments& args) {
    const BlockPlace place(args);
    const auto sequence = SequenceView::in_either_mode(args, place.batch);
    const int heads = args.split.heads_per_tile;
    const int tiles = ceil_div(sequence.queries() * heads, queries);
    // Tiles that meet the same keys run side by side.
    sequence.for_own_tiles(
        place.mirrored_tile, tiles * args.split.shares, [&](const SequenceView& view, int index) {
          run_tile(view, {index % tiles * queries, place.head * heads, heads}, index / tiles);
          tile::sync_block();
        });
  }

  CK_DEVICE static fmha::Range share_of(fmha::Range steps, int share, int shares) {
    const int length = ceil_div(steps.size(), shares);
    return {steps.begin + (share * length), std::min(steps.begin + ((share + 1) * length), steps.end)};
  }

  // Waits for a step's K and V. Before the others see them, a thread goes over the values that it has loaded.
  CK_DEVICE static void await_step(const SequenceView& sequence, const TileRows& owned, int step) {
    const fmha::ScoreTensor& mask = sequence.args.features.mask;
    tile::await_copies();
    if (mask.data != nullptr) {
      wave::for_own_chunks<threads>(KeyStream::v(step), [&](uint32_t address, int row, int /*column*/) {
        const tile::Chunk values = tile::load_chunk(address);
        const bool is_harmless = is_finite<Element>(values);
        if (!tile::any_lane(!is_harmless)) return;
        const int key = (step * keys) + row;
        const fmha::Range own = owned.positions(queries, sequence.queries());
        const fmha::Range seeing = sequence.visibility().queries_seeing({key, key + 1});
        const bool stays =
            is_harmless ||
            !fmha::is_masked_for_all(mask, sequence.batch, {owned.first_head, owned.first_head + owned.heads},
                                     {std::max(own.begin, seeing.begin), std::min(own.end, seeing.end)}, key);
        tile::store_chunk(address, stays ? values : tile::Chunk{});
      });
    }
    tile::sync_block();
  }

  CK_DEVICE static void run_tile(const SequenceView& sequence, const TileRows& owned, int share) {
    const KernelArguments& args = sequence.args;
    const auto rows_of = [&](const fmha::HeadTensor& tensor, int channels) {
      return [&, channels](int row) {
        return sequence.queries_of(tensor, owned.head(row), channels).from(owned.position(row));
      };
    };
    const fmha::Range steps = share_of(Block::steps_of(sequence, owned, queries), share, args.split.shares);
    const TileRows own = owned.from(Block::own_row());
    const fmha::Range own_steps = Block::steps_of(sequence, own, rows);

    KeyStream stream(sequence, owned.first_head);
    if (tiling.starts_at_once && !steps.empty()) stream.start(steps.begin);
    wave::load_rows<threads>(Block::q_tile(), rows_of(args.q, args.shape.hdim_q));
    WaveScores scores(sequence, own.first, own.heads);
    scores.enter_heads(own.first_head);
    if (tiling.holds_in_registers) wave::await_loads();
    const auto q = Block::hold(Block::q_tile());
    if (!tiling.starts_at_once) {
      tile::sync_block();
      if (!steps.empty()) stream.start(steps.begin);
    }

    Softmax softmax;
    Output o;
    for (int step = steps.begin; step < steps.end; ++step) {
      stream.finish(step);
      await_step(sequence, owned, step);
      if (step + 1 < steps.end) stream.start(step + 1);
      if (!own_steps.contains(step)) continue;
      auto weights = wave::product(q, stream.k(step));
      softmax.weigh(weights, scores, step * keys, o);
      scores.drop(weights, step * keys);
      if constexpr (weight_lift<Element> > 1) weights.scale(weight_lift<Element>);
      wave::multiply(o, weights.template rounded<Element>(), stream.v(step).transposed());
    }
    wave::await_loads();

    finish_rows(sequence, scores, share, softmax, o);
    if (args.split.shares > 1) {
      store_share(sequence, scores, share, o);
    } else {
      Block::pool_output(o);
      wave::store_rows<threads>(rows_of(args.o, args.shape.hdim_v), Block::o_tile());
    }
  }

  // Writes LSE and normalises `o`, or leaves both to the merge. A sink counts among the first share's keys.
  CK_DEVICE static void finish_rows(const SequenceView& sequence, const WaveScores& scores, int share,
                                    Softmax& softmax, Output& o) {
    const KernelArguments& args = sequence.args;
    softmax.finish(o, [&](int slot, fmha::OnlineSoftmax& row) {
      const int head = scores.head(slot);
      const int query = scores.position(slot);
      float factor = args.features.dropout.kept_scale / weight_lift<Element>;
      if (share == 0 && args.features.sinks.data != nullptr)
        factor *= row.add_sink(args.features.sinks[head], FastExp2{});
      const bool reports = tile::lane_column(0) == 0 && query < sequence.queries();
      if (args.split.shares > 1) {
        if (reports)
          tile::store_global(ShareResults(sequence, head, query).header(share), KeySplit::Header{row});
        return factor;
      }
      if (reports) sequence.statistic(args.lse, head, query) = row.lse();
      return factor * row.normalizer();
    });
  }

  CK_DEVICE static void store_share(const SequenceView& sequence, const WaveScores& scores, int share,
                                    Output& o) {
    const int own_column = tile::lane_column(0);
    static_for<Output::rows_per_lane>([&](int own_slot) {
      if (scores.position(own_slot) >= sequence.queries()) return;
      float* const sums = ShareResults(sequence, scores.head(own_slot), scores.position(own_slot))
                              .sums()
                              .at(share, own_column);
      o.for_each([&](int slot, int channel, float sum) {
        if (slot == own_slot) sums[channel - own_column] = sum;
      });
    });
  }
};

// A query's softmax over some of the shares, with a chunk of its weighted sums.
struct MergedShares {
  static constexpr int channels = wave::Matrix::chunk_size;

  CK_DEVICE void take_in(const MergedShares& other) {
    const fmha::OnlineSoftmax::Factors factors = softmax.merge(other.softmax, FastExp2{});
    static_for<channels>([&](int i) { sums[i] = (factors.own * sums[i]) + (factors.other * other.sums[i]); });
  }

  [[nodiscard]] CK_DEVICE MergedShares of_lane(int mask) const {
    MergedShares other{
        {tile::shuffle_xor(softmax.reference, mask), tile::shuffle_xor(softmax.total_weight, mask)}};
    static_for<channels>([&](int i) { other.sums[i] = tile::shuffle_xor(sums[i], mask); });
    return other;
  }

  fmha::OnlineSoftmax softmax{};
  std::array<float, channels> sums{};
};

// Neighbouring lanes divide the shares of one chunk of channels among them, always in the same way.
template <class Element>
CK_KERNEL(merge_threads, 4)
fmha_merge(const KernelArguments args) {
  constexpr int team = 16;
  const BlockPlace place(args);
  const auto sequence = SequenceView::in_either_mode(args, place.batch);
  const wave::Matrix o = sequence.queries_of(args.o, place.head, args.shape.hdim_v);
  const int member = tile::thread_index() % team;
  sequence.for_own_tiles(place.first_tile, sequence.queries(), [&](const SequenceView& /*view*/, int query) {
    const ShareResults results(sequence, place.head, query);
    for (int first = 0; first < o.columns; first += merge_threads / team * MergedShares::channels) {
      const int channel = first + (tile::thread_index() / team * MergedShares::channels);
      MergedShares merged;
      for (int share = member; share < args.split.shares; share += team) {
        const std::array halves{results.sums().read(share, channel),
                                results.sums().read(share, channel + (MergedShares::channels / 2))};
        merged.take_in({tile::load_global<KeySplit::Header>(results.header(share)).softmax,
                        std::bit_cast<decltype(merged.sums)>(halves)});
      }
      for (int mask = 1; mask < team; mask *= 2) merged.take_in(merged.of_lane(mask));
      if (member != 0) continue;
      static_for<MergedShares::channels>([&](int i) { merged.sums[i] *= merged.softmax.normalizer(); });
      const auto halves = std::bit_cast<std::array<tile::Chunk, 2>>(merged.sums);
      o.write(query, channel, wave::rounded_chunk<Element>(halves[0], halves[1]));
      if (channel == 0) sequence.statistic(args.lse, place.head, query) = merged.softmax.lse();
    }
  });
}

}  // namespace

void add_general_forward_entries(std::vector<Entry>& entries) {
  add_entries<GeneralForward, Job::general_forward>(entries);
  for_each_type([&]<class Element>(Element, DataType dtype) {
    entries.push_back({family.kernel_name(merge_task, dtype), tile::kernel_handle<fmha_merge<Element>>()});
  });
}

}  // namespace ck::portable
