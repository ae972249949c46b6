// Attention forward. A block owns a tile of queries and streams the keys that they see.
#include "kernels/portable/entries.hpp"
#include "kernels/portable/fmha_scores.hpp"
#include "tile/wave/tile_copy.hpp"

namespace ck::portable {
namespace {

// The online softmax of a wave's queries. A reference moves only when a score passes it by much, so most
// tiles need neither a maximum across lanes nor a rescaling of the output.
template <int Rows, int Keys, int Channels>
class WaveSoftmax {
 public:
  using Weights = wave::Accumulator<Rows, Keys>;
  using Output = wave::Accumulator<Rows, Channels>;

  // Turns products q . k into weights, and keeps `output` in step with them.
  CK_DEVICE void weigh(Weights& values, const Scores<RowsAre::queries, Rows, Keys>& scores, int first_key,
                       Output& output) {
    float factor = scores.scale();
    if (!scores.are_plain(first_key) || factor <= 0 || tile::any_lane(would_outgrow(values, factor))) {
      scores.apply(values, first_key);
      raise_references(values, output);
      factor = 1;
    }
    values.for_each([&](int slot, int /*key*/, float& value) {
      value = tile::fast_exp2(fmaf(value, factor, -rows_[slot].reference));
      rows_[slot].total_weight += value;
    });
  }

  // Turns `output` into O, and calls report(row, lse) for each row, from one of its lanes.
  template <class Report>
  CK_DEVICE void finish(Output& output, Report report) {
    PerRow normalizers;
    static_for<slots>([&](int slot) {
      fmha::OnlineSoftmax& row = rows_[slot];
      row.total_weight = tile::reduce_row(row.total_weight, [](float a, float b) { return a + b; });
      normalizers[slot] = row.normalizer();
      if (tile::lane_column(0) == 0) report(Output::row(slot), row.lse());
    });
    scale_rows(output, normalizers);
  }

 private:
  static constexpr int slots = Weights::rows_per_lane;
  using PerRow = std::array<float, slots>;

  CK_DEVICE static PerRow lane_peaks(Weights& values) {
    PerRow peaks;
    static_for<slots>([&](int slot) { peaks[slot] = fmha::hidden_score; });
    values.for_each([&](int slot, int /*key*/, float value) { peaks[slot] = fmaxf(peaks[slot], value); });
    return peaks;
  }

  CK_DEVICE static void scale_rows(Output& output, const PerRow& factors) {
    output.for_each([&](int slot, int /*channel*/, float& value) { value *= factors[slot]; });
  }

  CK_DEVICE bool would_outgrow(Weights& products, float scale) const {
    const PerRow peaks = lane_peaks(products);
    float excess = 0;
    static_for<slots>(
        [&](int slot) { excess = fmaxf(excess, fmaf(peaks[slot], scale, -rows_[slot].reference)); });
    return excess > fmha::softmax_headroom;
  }

  CK_DEVICE void raise_references(Weights& scores, Output& output) {
    const PerRow peaks = lane_peaks(scores);
    PerRow corrections;
    static_for<slots>([&](int slot) {
      const float peak = tile::reduce_row(peaks[slot], [](float a, float b) { return fmaxf(a, b); });
      corrections[slot] = rows_[slot].raise_to(peak, [](float power) { return tile::fast_exp2(power); });
    });
    scale_rows(output, corrections);
  }

  fmha::OnlineSoftmax rows_[slots];
};

template <class Element, int Instance>
struct Forward {
  static constexpr Tiling tiling = family.forward[Instance];
  static constexpr ForwardLayout layout{tiling};
  static constexpr int threads = tiling.waves * tile::warp_size;
  static constexpr int queries = tiling.queries;
  static constexpr int keys = tiling.keys;
  static constexpr int rows = queries / tiling.waves;

  using QueryTile = wave::SharedTile<Element, queries, tiling.dims.q>;
  using KeyTile = wave::SharedTile<Element, keys, tiling.dims.q>;
  using ValueTile = wave::SharedTile<Element, keys, tiling.dims.v>;
  using OutputTile = wave::SharedTile<Element, queries, tiling.dims.v>;
  using Softmax = WaveSoftmax<rows, keys, tiling.dims.v>;
  static_assert(layout.q + OutputTile::bytes <= layout.bytes());

  // The tiles of K and V, double-buffered.
  class KeyStream {
   public:
    CK_DEVICE explicit KeyStream(const Block& block)
        : k_(block.keys_of(block.args.k, block.head / block.args.shape.group_size(),
                           block.args.shape.hdim_q)),
          v_(block.keys_of(block.args.v, block.head / block.args.shape.group_size(),
                           block.args.shape.hdim_v)) {}

    CK_DEVICE static KeyTile k(int step) { return KeyTile(layout.k).stage(step & 1); }
    CK_DEVICE static ValueTile v(int step) { return ValueTile(layout.v).stage(step & 1); }

    CK_DEVICE void start(int step) {
      k_load_.start(k(step), k_.from(step * keys));
      v_load_.start(v(step), v_.from(step * keys));
    }

    CK_DEVICE void finish(int step) const {
      k_load_.finish(k(step));
      v_load_.finish(v(step));
    }

   private:
    wave::Matrix k_;
    wave::Matrix v_;
    wave::TileLoad<threads, KeyTile> k_load_;
    wave::TileLoad<threads, ValueTile> v_load_;
  };

  CK_DEVICE static void run(const fmha::Arguments& args) {
    const Block block(args, args.shape.seqlen_q, queries, args.shape.heads_q);
    // Under a causal mask the last queries have the most to do, so they start first.
    const int first_query = block.mirrored_first;
    const int own_row = tile::warp_index() * rows;
    const fmha::Range steps =
        fmha::tiles_holding(block.visibility().keys_seen_by({first_query, first_query + queries}), keys);

    const QueryTile q_tile(layout.q);
    wave::load_tile<threads>(q_tile,
                             block.queries_of(args.q, block.head, args.shape.hdim_q).from(first_query));
    if (tiling.holds_in_registers) wave::await_loads();
    const auto q = wave::hold<tiling.holds_in_registers>(q_tile.template rows_from<rows>(own_row));
    if (tiling.holds_in_registers) tile::sync_block();

    KeyStream stream(block);
    stream.start(steps.begin);
    stream.finish(steps.begin);
    wave::await_loads();

    // Weights reach 2^8, so this is the most that fp16 holds.
    constexpr float lift = flushes_denormals<Element> ? 128 : 1;
    const Scores<RowsAre::queries, rows, keys> scores(block, first_query + own_row);
    Softmax softmax;
    typename Softmax::Output o;
    for (int step = steps.begin; step < steps.end; ++step) {
      const bool has_next = step + 1 < steps.end;
      if (has_next && !tiling.loads_late) stream.start(step + 1);
      auto weights = wave::product(q, stream.k(step));
      softmax.weigh(weights, scores, step * keys, o);
      if constexpr (lift > 1) weights.scale(lift);
      const auto p = weights.template rounded<Element>();
      if (has_next && tiling.loads_late) stream.start(step + 1);
      wave::multiply(o, p, stream.v(step).transposed());
      if (has_next) stream.finish(step + 1);
      wave::await_loads();
    }

    if constexpr (lift > 1) o.scale(1 / lift);
    softmax.finish(o, [&](int row, float lse) {
      const int query = first_query + own_row + row;
      if (block.has_query(query)) block.statistic(args.lse, block.head, query) = lse;
    });
    const OutputTile o_tile(layout.q);
    o_tile.template rows_from<rows>(own_row).store(o.template rounded<Element>());
    tile::sync_block();
    wave::store_tile<threads>(block.queries_of(args.o, block.head, args.shape.hdim_v).from(first_query),
                              o_tile);
  }
};

template <class Pass>
CK_KERNEL(Pass::threads, Pass::tiling.blocks_per_unit)
fmha_forward(const fmha::Arguments args) {
  Pass::run(args);
}

}  // namespace

void add_forward_entries(std::vector<Entry>& entries) {
  for_each_type([&]<class Element>(Element, DataType dtype) {
    for_each_instance<family.forward.size()>([&]<int Instance>(number<Instance>) {
      using Pass = Forward<Element, Instance>;
      entries.push_back({family.kernel_name(fmha::Pass::forward, dtype, Pass::tiling),
                         tile::kernel_handle<fmha_forward<Pass>>(), Pass::layout.bytes()});
    });
  });
}

}  // namespace ck::portable
