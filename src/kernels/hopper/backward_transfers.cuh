// The single threads of a backward block that move data: one loads, one loads any bias, and one for each warp
// group sends dQ.
#pragma once

#include "kernels/hopper/backward_block.cuh"
#include "kernels/hopper/score_features.cuh"

namespace ck::hopper {

CK_DEVICE HeadProgress& progress_of(Head key_head, const BackwardArguments& args) {
  return args.progress[key_head.flat_index(args.shape.heads_k)];
}

template <class Block>
class BackwardLoader {
 public:
  CK_DEVICE BackwardLoader(Block& block, const BackwardArguments& args) : block_(block), args_(args) {}

  // Even the first ticket is drawn, so that whatever a block waits for belongs to a block that is running.
  CK_DEVICE void run() {
    for (int ticket = 0; (ticket = atomicAdd(args_.tickets, 1)) < args_.order.size();) {
      const BackwardWork work = work_of(ticket);
      prefetch(work);
      const int all_groups = Block::groups * args_.order.tiles_per_head;
      if (work.finished.exists()) tile::await_count(&progress_of(work.finished, args_).summed, all_groups);
      if (work.head.flat_index(shape().heads_k) >= args_.chores.lead) {
        tile::await_count(&progress_of(work.head, args_).prepared, all_groups);
      }
      tile::fence_async_global();
      works_.write(block_.work, work);
      load(work);
    }
    works_.write(block_.work, BackwardWork{});
  }

 private:
  [[nodiscard]] CK_DEVICE const fmha::Shape& shape() const { return args_.shape; }

  [[nodiscard]] CK_DEVICE BackwardWork work_of(int ticket) const {
    const auto [head, rank] = args_.order.place_of(ticket);
    const RowChores::Share chores = args_.chores.share_of(ticket, args_.order);
    const int first_key = rank / args_.blocks_per_tile * Block::tile_keys;
    const auto tiles_of = [&](fmha::Range queries) {
      return tiles_holding<Block::tile_queries>(queries, shape().seqlen_q);
    };
    // Blocks find each other's loads and sums in the L2 cache if they are at the same queries. Under a causal
    // mask all tiles of keys share the last queries: blocks that start together begin there, and those that
    // will end together finish there.
    const auto blocks = static_cast<int>(gridDim.x);
    const bool descends = ticket < blocks || !args_.order.is_among_last_heads(ticket);
    Steps steps(tiles_of(args_.visibility.queries_seeing({first_key, first_key + Block::tile_keys})),
                descends, args_.group_size, rank % args_.blocks_per_tile, args_.blocks_per_tile);
    if (steps.empty()) steps = Steps(tiles_of({}), false, 1, 0, 1);
    return {Head::in_order(head, shape().batch, shape().heads_k,
                           Block::is_general && args_.features.batch_runs_first),
            first_key,
            steps,
            Head::of(chores.prepared_head, shape().heads_k),
            Head::of(chores.finished_head, shape().heads_k),
            chores.part};
  }

  CK_DEVICE static tile::BoxOrigin key_rows(const BackwardWork& work) {
    return {0, work.first_key, work.head.index, work.head.batch};
  }

  // What the computing warps will wait for between two works.
  CK_DEVICE void prefetch(const BackwardWork& work) const {
    tile::prefetch_rows<Block::head_dim>(args_.k, key_rows(work));
    tile::prefetch_rows<Block::head_dim>(args_.v, key_rows(work));
    Block::for_each_chore(work, args_, [&](Head prepared, Head finished, int query) {
      if (prepared.exists()) {
        static_for<Block::chore_queries / Block::tile_queries>([&](int part) {
          const tile::BoxOrigin rows{0, query + (part * Block::tile_queries), prepared.index, prepared.batch};
          tile::prefetch_rows<Block::head_dim>(args_.o, rows);
          tile::prefetch_rows<Block::head_dim>(args_.d_o, rows);
        });
      }
      if (finished.exists()) {
        const int rows = std::min(shape().seqlen_q - query, int{Block::chore_queries});
        static_for<Block::dq_panels>([&](int panel) {
          tile::prefetch_bytes(sums_row<Block::head_dim>(args_.rows.dq, finished, panel, query),
                               rows * sizeof(float) * tile::panel_columns);
        });
      }
    });
  }

  // V and K have one buffer each, which come free last, so the first queries go before them.
  CK_DEVICE void load(const BackwardWork& work) {
    Steps steps = work.steps;
    load_queries(work, steps);
    load_keys(values_, block_.v, args_.v, work);
    load_keys(keys_, block_.k, args_.k, work);
#pragma unroll 1
    while (steps.advance(args_.group_size)) load_queries(work, steps);
  }

  CK_DEVICE static void load_keys(tile::RingWriter<1>& ring, Block::KeyTile& to, const tile::TensorMap& map,
                                  const BackwardWork& work) {
    ring.load(sizeof to, [&](int /*stage*/, tile::PhaseBarrier& arrival) {
      load_async(to, map, key_rows(work), arrival);
    });
  }

  CK_DEVICE void load_queries(const BackwardWork& work, const Steps& steps) {
    const int query = steps.tile() * Block::tile_queries;
    const auto [batch, head] = work.head.in_group(steps.head_in_group(), args_.group_size);
    constexpr uint32_t bytes = (2 * sizeof(typename Block::QueryTile)) + sizeof(typename Block::Statistics);
    queries_.load(bytes, [&](int stage, tile::PhaseBarrier& arrival) {
      load_async(block_.q[stage], args_.q, {0, query, head, batch}, arrival);
      load_async(block_.d_o[stage], args_.d_o, {0, query, head, batch}, arrival);
      load_box(tile::shared_address(&block_.statistics[stage]), args_.statistics, {query, 0, head, batch},
               arrival);
    });
  }

  Block& block_;
  const BackwardArguments& args_;
  tile::RingWriter<2> works_{block_.work_ring};
  tile::RingWriter<1> keys_{block_.k_ring};
  tile::RingWriter<1> values_{block_.v_ring};
  tile::RingWriter<Block::stages> queries_{block_.query_ring};
};

template <class Block>
CK_DEVICE void load_bias(Block& block, const BackwardArguments& args) {
  tile::RingReader<2, true> works(block.work_ring);
  tile::RingWriter tiles(block.bias_ring);
  for (BackwardWork work; !(work = works.take(block.work)).steps.empty();) {
#pragma unroll 1
    do {
      const auto [batch, head] = work.head.in_group(work.steps.head_in_group(), args.group_size);
      const tile::BoxOrigin at =
          bias_origin(args.features, batch, head, work.steps.tile() * Block::tile_queries, work.first_key);
      tile::prefetch_rows<Block::tile_keys>(args.features.bias_map, at);
      tiles.load(sizeof(typename Block::BiasTile), [&](int stage, tile::PhaseBarrier& arrival) {
        load_async(block.bias[stage], args.features.bias_map, at, arrival);
      });
    } while (work.steps.advance(args.group_size));
  }
}

// Does a warp group's fencing and signalling too, which would stall it for a tenth of its time.
template <class Block>
class DqSender {
 public:
  CK_DEVICE DqSender(Block& block, const BackwardArguments& args, int warp_group)
      : block_(block), args_(args), warp_group_(warp_group) {}

  CK_DEVICE void run() {
    tile::RingReader<2, true> works(block_.work_ring);

    for (BackwardWork work; !(work = works.take(block_.work)).steps.empty();) {
      // The first step has no dQ yet, but shows that the group's chores are done.
      handover_.relay([&] {
        if (work.prepared.exists()) tile::count_up(&progress_of(work.prepared, args_).prepared);
        tile::fence_async_global();
      });

      Steps steps = work.steps;
#pragma unroll 1
      do {
        handover_.relay(
            [&] { send(work.head.in_group(steps.head_in_group(), args_.group_size), steps.tile()); });
      } while (steps.advance(args_.group_size));
      tile::await_stores();
      tile::fence_async_global();
      tile::count_up(&progress_of(work.head, args_).summed);
    }
  }

 private:
  CK_DEVICE void send(Head head, int query_tile) const {
    const int query =
        (query_tile * Block::tile_queries) + (Block::dq_rows(warp_group_) * tile::rows_per_group);
    const int rows = std::min(args_.shape.seqlen_q - query, int{tile::rows_per_group});
    if (rows <= 0) return;
    tile::add_floats(sums_row<Block::head_dim>(args_.rows.dq, head, Block::dq_panel(warp_group_), query),
                     tile::shared_address(&block_.staging[warp_group_ * tile::warps_per_group]),
                     rows * sizeof(float) * tile::panel_columns);
    tile::commit_stores();
    tile::await_store_reads();
  }

  Block& block_;
  const BackwardArguments& args_;
  int warp_group_;
  Handover<Block::groups> handover_{block_.handover, warp_group_};
};

}  // namespace ck::hopper
