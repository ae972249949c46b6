// The single threads of a backward block that move data: one loads, and one for each warp group sends dQ.
#pragma once

#include <utility>

#include "kernels/hopper/backward_block.cuh"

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
    const int first_key = rank / args_.splits * Block::tile_keys;
    const fmha::Range queries = part_of(
        args_.visibility.queries_seeing({first_key, first_key + Block::tile_keys}), rank % args_.splits);
    // Blocks find each other's loads and sums in the L2 cache if they are at the same queries. Under a causal
    // mask all tiles of keys share the last queries: blocks that start together begin there, and those that
    // will end together finish there.
    const bool descends = ticket < static_cast<int>(gridDim.x) || !args_.order.is_among_last_heads(ticket);
    return {Head::of(head, shape().heads_k),
            first_key,
            Steps(tiles_holding<Block::tile_queries>(queries, shape().seqlen_q), descends),
            Head::of(chores.prepared_head, shape().heads_k),
            Head::of(chores.finished_head, shape().heads_k),
            chores.part};
  }

  // Parts meet at the edges of tiles.
  [[nodiscard]] CK_DEVICE fmha::Range part_of(fmha::Range queries, int part) const {
    const int first = queries.begin / Block::tile_queries * Block::tile_queries;
    const int length =
        round_up(ceil_div(std::max(queries.end - first, 0), args_.splits), Block::tile_queries);
    return {std::max(first + (part * length), queries.begin),
            std::min(first + ((part + 1) * length), queries.end)};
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

// Does a warp group's fencing and signalling too, which would stall it for a tenth of its time.
template <class Block>
class DqSender {
 public:
  CK_DEVICE DqSender(Block& block, const BackwardArguments& args, int group)
      : block_(block), args_(args), group_(group) {}

  CK_DEVICE void run() {
    tile::RingReader<2, true> works(block_.work_ring);

    for (BackwardWork work; !(work = works.take(block_.work)).steps.empty();) {
      // The first step has no dQ yet, but shows that the group's chores are done.
      relay([&] {
        if (work.prepared.exists()) tile::count_up(&progress_of(work.prepared, args_).prepared);
        tile::fence_async_global();
      });

      Steps steps = work.steps;
#pragma unroll 1
      do {
        relay([&] { send(work.head.in_group(steps.head_in_group(), args_.group_size), steps.tile()); });
      } while (steps.advance(args_.group_size));
      tile::await_stores();
      tile::fence_async_global();
      tile::count_up(&progress_of(work.head, args_).summed);
    }
  }

 private:
  template <class Function>
  CK_DEVICE void relay(Function before_release) {
    block_.staged[group_].wait(std::exchange(parity_, parity_ ^ 1));
    tile::fence_async_readers();
    block_.ds_ready.arrive();
    before_release();
    block_.staging_free[group_].arrive();
  }

  CK_DEVICE void send(Head head, int query_tile) const {
    const int query = (query_tile * Block::tile_queries) + (Block::dq_rows(group_) * tile::rows_per_group);
    const int rows = std::min(args_.shape.seqlen_q - query, int{tile::rows_per_group});
    if (rows <= 0) return;
    tile::add_floats(sums_row<Block::head_dim>(args_.rows.dq, head, Block::dq_panel(group_), query),
                     tile::shared_address(&block_.staging[group_ * tile::warps_per_group]),
                     rows * sizeof(float) * tile::panel_columns);
    tile::commit_stores();
    tile::await_store_reads();
  }

  Block& block_;
  const BackwardArguments& args_;
  int group_;
  uint32_t parity_ = 0;
};

}  // namespace ck::hopper
