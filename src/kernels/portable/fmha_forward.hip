// Attention forward without features. A block owns a tile of queries and streams the keys that they see.
#include "kernels/portable/entries.hpp"
#include "kernels/portable/fmha_query_owner.hpp"
#include "kernels/portable/fmha_scores.hpp"
#include "kernels/portable/fmha_wave_softmax.hpp"

namespace ck::portable {
namespace {

template <class Element, int Instance>
struct Forward : QueryOwner<Element, Job::forward, Instance> {
  using Block = QueryOwner<Element, Job::forward, Instance>;
  using Block::keys, Block::queries, Block::rows, Block::threads, Block::tiling;
  using Softmax = WaveSoftmax<rows, keys, tiling.dims.v>;

  CK_DEVICE static void run(const KernelArguments& args) {
    const BlockPlace place(args);
    const auto sequence = SequenceView::in_batch_mode(args, place.batch);
    const int first_query = place.mirrored_tile * queries;
    const fmha::Range steps =
        fmha::tiles_holding(sequence.visibility().keys_seen_by({first_query, first_query + queries}), keys);

    wave::load_tile<threads>(Block::q_tile(),
                             sequence.queries_of(args.q, place.head, args.shape.hdim_q).from(first_query));
    if (tiling.holds_in_registers) wave::await_loads();
    const auto q = Block::hold(Block::q_tile());
    if (tiling.holds_in_registers) tile::sync_block();

    typename Block::KeyStream stream(sequence, place.head);
    stream.start(steps.begin);
    stream.finish(steps.begin);
    wave::await_loads();

    constexpr float lift = weight_lift<Element>;
    const Scores<RowsAre::queries, rows, keys> scores(sequence, first_query + Block::own_row());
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

    softmax.finish(o, [&](int slot, const fmha::OnlineSoftmax& row) {
      const int query = first_query + Block::own_row() + Softmax::Output::row(slot);
      if (tile::lane_column(0) == 0 && query < sequence.queries())
        sequence.statistic(args.lse, place.head, query) = row.lse();
      return row.normalizer() / lift;
    });
    Block::pool_output(o);
    wave::store_tile<threads>(sequence.queries_of(args.o, place.head, args.shape.hdim_v).from(first_query),
                              Block::o_tile());
  }
};

}  // namespace

void add_forward_entries(std::vector<Entry>& entries) { add_entries<Forward, Job::forward>(entries); }

}  // namespace ck::portable
