// The middle stage of attention backward. A block owns a tile of keys, and streams the queries that see
// them, for each head of their group. Scores are computed transposed, with a row for each key, so that P
// and dS are left operands of dV and dK as they stand.
#include "kernels/portable/entries.hpp"
#include "kernels/portable/fmha_backward_share.hpp"
#include "kernels/portable/fmha_scores.hpp"
#include "tile/wave/atomic_sum.hpp"
#include "tile/wave/tile_copy.hpp"

namespace ck::portable {
namespace {

template <class Element, int Instance>
struct Backward {
  static constexpr Tiling tiling = family.backward[Instance];
  static constexpr BackwardLayout layout{tiling};
  static constexpr int threads = tiling.waves * tile::warp_size;
  static constexpr int queries = tiling.queries;
  static constexpr int keys = tiling.keys;

  // Over thousands of keys much of P is denormal in fp16.
  static constexpr float p_lift = flushes_denormals<Element> ? 4096 : 1;

  using Share = BackwardShare<Instance>;
  using KeyTile = wave::SharedTile<Element, keys, tiling.dims.q>;
  using ValueTile = wave::SharedTile<Element, keys, tiling.dims.v>;
  using QueryTile = wave::SharedTile<Element, queries, tiling.dims.q>;
  using OutputTile = wave::SharedTile<Element, queries, tiling.dims.v>;
  using ScoreTile = wave::SharedTile<Element, keys, queries>;

  // A tile of queries of one head, and the half of the double buffer that it goes through.
  struct Step {
    int head;
    int tile;
    int stage;

    [[nodiscard]] CK_DEVICE Step next(fmha::Range tiles) const {
      return tile + 1 < tiles.end ? Step{head, tile + 1, stage ^ 1} : Step{head + 1, tiles.begin, stage ^ 1};
    }
    [[nodiscard]] CK_DEVICE int first_query() const { return tile * queries; }
    [[nodiscard]] CK_DEVICE QueryTile q() const { return QueryTile(layout.q).stage(stage); }
    [[nodiscard]] CK_DEVICE OutputTile d_o() const { return OutputTile(layout.d_o).stage(stage); }
    [[nodiscard]] CK_DEVICE uint32_t statistics(int query) const {
      return tile::shared_base() + layout.statistics +
             (((stage * queries) + query) * sizeof(QueryStatistics));
    }
  };

  // Loads what a step needs: Q, dO and the statistics of their rows.
  class QueryStream {
   public:
    CK_DEVICE void start(const Block& block, const Step& step) {
      const fmha::Arguments& args = block.args;
      const int first = step.first_query();
      q_.start(step.q(), block.queries_of(args.q, step.head, args.shape.hdim_q).from(first));
      d_o_.start(step.d_o(), block.queries_of(args.d_o, step.head, args.shape.hdim_v).from(first));
      if (!has_statistics()) return;
      const int query = first + own_query();
      lse_ = block.has_query(query) ? block.statistic(args.lse, step.head, query) : 0;
      row_dot_ = block.has_query(query) ? block.statistic(args.d, step.head, query) : 0;
    }

    CK_DEVICE void finish(const Step& step) const {
      q_.finish(step.q());
      d_o_.finish(step.d_o());
      if (!has_statistics()) return;
      tile::store_shared(step.statistics(own_query()), QueryStatistics{fmha::reference_from_lse(lse_),
                                                                       fmha::usable_row_dot(lse_, row_dot_)});
    }

   private:
    static_assert(queries <= threads);
    CK_DEVICE static bool has_statistics() { return tile::warp_index() * tile::warp_size < queries; }
    CK_DEVICE static int own_query() { return tile::thread_index() % queries; }

    wave::TileLoad<threads, QueryTile> q_;
    wave::TileLoad<threads, OutputTile> d_o_;
    float lse_ = 0;
    float row_dot_ = 0;
  };

  using WaveScores = Scores<RowsAre::keys, Share::rows, Share::score_queries>;

  // Turns `p` into P, and dP into dS. `factor` times `p` are the scores.
  CK_DEVICE static void differentiate(WaveScores::Values& p, float factor, WaveScores::Values& ds,
                                      const Step& step, const Share& own) {
    const auto update = [&](int /*slot*/, int query, float& probability, float& gradient) {
      const auto [reference, row_dot] =
          tile::load_shared<QueryStatistics>(step.statistics(own.first_query() + query));
      probability = tile::fast_exp2(fmaf(probability, factor, -reference));
      gradient = fmha::score_gradient(probability, gradient, row_dot);
    };
    p.for_each(update, ds);
  }

  CK_DEVICE static void run(const fmha::Arguments& args) {
    const fmha::Shape& shape = args.shape;
    const Block block(args, shape.seqlen_k, keys, shape.heads_k);
    const Share own;
    const fmha::Range tiles =
        fmha::tiles_holding(block.visibility().queries_seeing({block.first, block.first + keys}), queries);
    const int first_head = block.head * shape.group_size();
    const int end_head = tiles.empty() ? first_head : first_head + shape.group_size();

    const KeyTile k_tile(layout.k);
    const ValueTile v_tile(layout.v);
    wave::load_tile<threads>(k_tile, block.keys_of(args.k, block.head, shape.hdim_q).from(block.first));
    wave::load_tile<threads>(v_tile, block.keys_of(args.v, block.head, shape.hdim_v).from(block.first));
    constexpr bool in_registers = tiling.holds_in_registers;
    if (in_registers) wave::await_loads();
    const auto k = wave::hold<in_registers>(own.keys(k_tile));
    const auto v = wave::hold<in_registers>(own.keys(v_tile));
    const auto k_transposed = wave::hold<in_registers>(own.dq_channels(k_tile).transposed());
    if (in_registers) tile::sync_block();

    Step step{first_head, tiles.begin, 0};
    QueryStream stream;
    stream.start(block, step);
    stream.finish(step);
    wave::await_loads();

    const WaveScores scores(block, block.first + own.first_key());
    const ScoreTile p_tile(layout.p);
    const ScoreTile ds_tile(layout.ds);
    const auto dq_transposed = [&] {
      auto dq = wave::product(k_transposed, own.dq_queries(ds_tile).transposed());
      dq.scale(args.scale);
      return dq;
    };
    wave::Accumulator<Share::rows, tiling.dims.q / tiling.channel_splits> dk;
    wave::Accumulator<Share::rows, tiling.dims.v / tiling.channel_splits> dv;
    while (step.head < end_head) {
      const Step next = step.next(tiles);
      const bool has_next = next.head < end_head;
      if (has_next && own.loads_early()) stream.start(block, next);

      auto p = wave::product(k, own.queries(step.q()));
      const float factor = scores.apply_unless_plain(p, step.first_query() + own.first_query());
      auto ds = wave::product(v, own.queries(step.d_o()));
      differentiate(p, factor, ds, step, own);
      if constexpr (p_lift > 1) p.scale(p_lift);
      own.scores(ds_tile).store(ds.template rounded<Element>());

      const auto dq_acc =
          own.dq(block.queries_of<float>(args.dq_acc, step.head, shape.hdim_q).from(step.first_query()));
      if constexpr (tiling.query_splits == 1) {
        wave::multiply(dv, p.template rounded<Element>(), own.channels(step.d_o()).transposed());
        wave::multiply(dk, ds.template rounded<Element>(), own.channels(step.q()).transposed());
        tile::sync_block();
        wave::add_transposed_part<1>(dq_acc, dq_transposed(), 0);
      } else {
        // The waves pool P and dS. With no other block to fill its stalls, dQ leaves between the products.
        own.scores(p_tile).store(p.template rounded<Element>());
        if (has_next && !own.loads_early()) stream.start(block, next);
        tile::sync_block();
        constexpr int half = queries / tile::fragment_size;
        const auto dq = dq_transposed();
        const auto add_dq = [&](int part) { wave::add_transposed_part<2 * half>(dq_acc, dq, part); };
        wave::multiply(dv, own.keys(p_tile), own.channels(step.d_o()).transposed(), add_dq);
        wave::multiply(dk, own.keys(ds_tile), own.channels(step.q()).transposed(),
                       [&](int part) { add_dq(half + part); });
      }

      if (has_next) stream.finish(next);
      wave::await_loads();
      step = next;
    }

    dk.scale(args.scale);
    if constexpr (p_lift > 1) dv.scale(1 / p_lift);
    own.channels(own.keys(k_tile)).store(dk.template rounded<Element>());
    own.channels(own.keys(v_tile)).store(dv.template rounded<Element>());
    tile::sync_block();
    wave::store_tile<threads>(block.keys_of(args.dk, block.head, shape.hdim_q).from(block.first), k_tile);
    wave::store_tile<threads>(block.keys_of(args.dv, block.head, shape.hdim_v).from(block.first), v_tile);
  }
};

template <class Pass>
CK_KERNEL(Pass::threads, Pass::tiling.blocks_per_unit)
fmha_dqdkdv(const fmha::Arguments args) {
  Pass::run(args);
}

}  // namespace

void add_backward_entries(std::vector<Entry>& entries) {
  for_each_type([&]<class Element>(Element, DataType dtype) {
    for_each_instance<family.backward.size()>([&]<int Instance>(number<Instance>) {
      using Pass = Backward<Element, Instance>;
      entries.push_back({family.kernel_name(fmha::Pass::dqdkdv, dtype, Pass::tiling),
                         tile::kernel_handle<fmha_dqdkdv<Pass>>(), Pass::layout.bytes()});
    });
  });
}

}  // namespace ck::portable
