// What comes into a backward block. One thread deals the works and starts the copies of Q, K, V and dO. One
// warp brings each query's statistics, and any bias.
#pragma once

#include "kernels/hopper/backward_block.cuh"
#include "kernels/hopper/score_features.cuh"
#include "ops/fmha/softmax.hpp"

namespace ck::hopper {

CK_DEVICE HeadProgress& progress_of(Head key_head, const BackwardArguments& args) {
  return args.progress[key_head.flat_index(args.tickets.heads)];
}

template <class Block>
class BackwardLoader {
 public:
  CK_DEVICE BackwardLoader(Block& block, const BackwardArguments& args) : block_(block), args_(args) {}

  // Even the first ticket is drawn, so that whatever a block waits for belongs to a block that is running.
  CK_DEVICE void run() {
    for (int ticket = 0; (ticket = atomicAdd(tickets().counter, 1)) < tickets().count().tickets;) {
      const BackwardWork* dealt = nullptr;
      works_.fill([&](int stage) {
        deal(ticket, block_.work[stage]);
        dealt = &block_.work[stage];
      });
      load(*dealt);
    }
    works_.fill([&](int stage) { block_.work[stage].steps = {}; });
  }

 private:
  [[nodiscard]] CK_DEVICE const Tickets& tickets() const { return args_.tickets; }
  [[nodiscard]] CK_DEVICE int group_size() const { return args_.rows.group_size; }

  // Returns once the work and its chores may begin.
  CK_DEVICE void deal(int ticket, BackwardWork& work) const {
    const auto blocks = static_cast<int>(gridDim.x);
    const auto [all, chores] = tickets().count();
    const int shares_in_chores =
        tickets().with_lot(ticket, [&, lead = chores.lead](const Lot& lot, int in_lot) {
          const auto [head, rank] = lot.order.place_of(in_lot);
          work.head = tickets().head_in(lot, head);
          work.first_key = rank / args_.blocks_per_tile * Block::tile_keys;
          work.sequence = lot.sequence;
          // Blocks find each other's loads and sums in the L2 cache if they are at the same queries. Under a
          // causal mask all tiles of keys share the last queries: blocks that start together begin there, and
          // those that will end together finish there. Blocks that take turns walk so that those with earlier
          // tickets are ahead.
          const bool descends = args_.turns.counts != nullptr
                                    ? !lot.order.is_reversed_at(in_lot)
                                    : ticket < blocks || !lot.order.is_among_last_heads(in_lot);
          work.steps =
              steps_of(lot.sequence.visibility, work.first_key, descends, rank % args_.blocks_per_tile);
          return std::min(lot.first_ticket + ((head + 1) * lot.order.ranks) - lead, lot.order.ranks);
        });
    work.prepared = ticket < all - chores.lead ? tickets().share(ticket + chores.lead) : RowShare{};
    work.finished = ticket >= chores.lag ? tickets().share(ticket - chores.lag) : RowShare{};
    prefetch(work);
    if (work.finished.has(0))
      tile::await_count(&progress_of(work.finished.key_head, args_).summed,
                        Block::groups * work.finished.parts);
    if (shares_in_chores > 0)
      tile::await_count(&progress_of(work.head, args_).prepared, Block::groups * shares_in_chores);
    tile::fence_async_global();
  }

  [[nodiscard]] CK_DEVICE Steps steps_of(const fmha::Visibility& visibility, int first_key, bool descends,
                                         int part) const {
    const auto tiles_of = [&](fmha::Range queries) {
      return tiles_to_visit<Block::tile_queries>(queries, visibility.queries);
    };
    const Steps steps(tiles_of(visibility.queries_seeing({first_key, first_key + Block::tile_keys})),
                      descends, group_size(), part, args_.blocks_per_tile);
    return steps.empty() ? Steps(tiles_of({}), false, 1, 0, 1) : steps;
  }

  [[nodiscard]] CK_DEVICE tile::BoxOrigin key_rows(const BackwardWork& work) const {
    return first_row(tickets(), work.head, work.sequence.keys()).moved(work.first_key);
  }

  // What the computing warps will wait for between two works.
  CK_DEVICE void prefetch(const BackwardWork& work) const {
    tile::prefetch_rows<Block::hdim_q>(args_.k, key_rows(work));
    tile::prefetch_rows<Block::hdim_v>(args_.v, key_rows(work));
    Block::for_each_chore(work, group_size(), [&](int turn, int member) {
      if (work.prepared.has(turn)) {
        const RowRun run = RowRun::of(work.prepared, turn, member, group_size(), 0);
        const tile::BoxOrigin rows = first_row(tickets(), run.head, run.sequence).moved(run.first);
        static_for<chore_queries / Block::tile_queries>([&](int part) {
          tile::prefetch_rows<Block::hdim_v>(args_.o, rows.moved(part * Block::tile_queries));
          tile::prefetch_rows<Block::hdim_v>(args_.d_o, rows.moved(part * Block::tile_queries));
        });
      }
      if (work.finished.has(turn)) {
        const RowRun run = RowRun::of(work.finished, turn, member, group_size(), 0);
        const int rows = std::min(run.sequence.size() - run.first, int{chore_queries});
#pragma unroll 1
        for (int slab = 0; slab < args_.rows.dq.slabs; ++slab) {
          tile::prefetch_bytes(args_.rows.dq.row(run.head, slab, run.sequence.begin + run.first),
                               rows * tile::panel_row_bytes);
        }
      }
    });
  }

  // V and K have one buffer each, which come free last, so the first queries go before them.
  CK_DEVICE void load(const BackwardWork& work) {
    const tile::BoxOrigin queries =
        first_row(tickets(), work.head.in_group(0, group_size()), work.sequence.queries());
    Steps steps = work.steps;
    load_queries(queries, steps);
    load_keys(values_, block_.v, args_.v, key_rows(work));
    load_keys(keys_, block_.k, args_.k, key_rows(work));
#pragma unroll 1
    while (steps.advance(group_size())) load_queries(queries, steps);
  }

  template <class Tile>
  CK_DEVICE static void load_keys(tile::RingWriter<1>& ring, Tile& to, const tile::TensorMap& map,
                                  tile::BoxOrigin at) {
    ring.load(sizeof to,
              [&](int /*stage*/, tile::PhaseBarrier& arrival) { load_async(to, map, at, arrival); });
  }

  CK_DEVICE void load_queries(tile::BoxOrigin first, const Steps& steps) {
    tile::BoxOrigin at = first.moved(steps.tile() * Block::tile_queries);
    at.head += steps.head_in_group();
    queries_.load(sizeof block_.q[0] + sizeof block_.d_o[0], [&](int stage, tile::PhaseBarrier& arrival) {
      load_async(block_.q[stage], args_.q, at, arrival);
      load_async(block_.d_o[stage], args_.d_o, at, arrival);
    });
  }

  Block& block_;
  const BackwardArguments& args_;
  tile::RingWriter<Block::work_stages> works_{block_.work_ring};
  tile::RingWriter<1> keys_{block_.k_ring};
  tile::RingWriter<1> values_{block_.v_ring};
  tile::RingWriter<Block::stages> queries_{block_.query_ring};
};

// The copy engine could neither start at a packed sequence's first query nor convert what it brings.
template <class Block>
class StatisticsLoader {
 public:
  CK_DEVICE StatisticsLoader(Block& block, const BackwardArguments& args) : block_(block), args_(args) {}

  CK_DEVICE void run() {
    for (; work_.acquire(); work_.release()) {
      Steps steps = work_->steps;
#pragma unroll 1
      do {
        const Head head = work_->head.in_group(steps.head_in_group(), args_.rows.group_size);
        load_statistics(head, steps.tile() * Block::tile_queries);
        if constexpr (Block::has_bias_tiles) {
          if (args_.features.has_bias_map && tile::elect_one())
            load_bias(head, steps.tile() * Block::tile_queries);
          tile::sync_warp();
        }
      } while (steps.advance(args_.rows.group_size));
    }
  }

 private:
  static constexpr int runs = Block::tile_queries / tile::warp_size;

  CK_DEVICE void load_statistics(Head head, int first_query) {
    const fmha::Range sequence = work_->sequence.queries();
    const int first = sequence.begin + first_query + tile::lane_index();
    const auto load = [&](const fmha::RowStatistic& statistic, int run) {
      const int position = first + (run * tile::warp_size);
      return tile::load_fresh_if(position < sequence.end, &statistic.at(head.batch, head.index, position));
    };
    float lse[runs];
    float row_dots[runs];
    static_for<runs>([&](int run) { lse[run] = load(args_.rows.lse, run); });
    static_for<runs>([&](int run) { row_dots[run] = load(args_.rows.row_dots, run); });
    queries_.fill([&](int stage) {
      static_for<runs>([&](int run) {
        const int query = (run * tile::warp_size) + tile::lane_index();
        block_.statistics[stage].reference[query] = fmha::reference_from_lse(lse[run]);
        block_.statistics[stage].row_dot[query] = fmha::usable_row_dot(lse[run], row_dots[run]);
      });
      if (takes(Block::scores, Scores::dropout, args_.features.given.dropout.is_on))
        write_dropout_words(block_.statistics[stage], head, first_query);
    });
  }

  CK_DEVICE void write_dropout_words(Block::Statistics& to, Head head, int first_query) const {
    const fmha::HeadDropout words = args_.features.given.dropout.of_head(head.batch, head.index);
    if (tile::lane_index() == 0) to.dropout = words;
    if constexpr (Block::scores == Scores::dropout) {
      static_for<runs>([&](int run) {
        const int query = (run * tile::warp_size) + tile::lane_index();
        to.dropout_word[query] = words.query_word(first_query + query);
      });
    }
  }

  CK_DEVICE void load_bias(Head head, int first_query) {
    const tile::BoxOrigin at = bias_origin(args_.features, head, first_query, work_->first_key);
    tile::prefetch_rows<Block::tile_keys>(args_.features.bias_map, at);
    biases_.load(sizeof(typename Block::BiasTile), [&](int stage, tile::PhaseBarrier& arrival) {
      load_async(block_.bias[stage], args_.features.bias_map, at, arrival);
    });
  }

  Block& block_;
  const BackwardArguments& args_;
  WorkReader<Block> work_{block_};
  tile::RingWriter<Block::stages> queries_{block_.query_ring};
  tile::RingWriter<Block::bias_stages> biases_{block_.bias_ring};
};

}  // namespace ck::hopper
