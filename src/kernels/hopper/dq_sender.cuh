// The thread that adds one warp group's dQ to the sums. It does the group's fencing and signalling too, which
// would stall the group for a tenth of its time.
//
// In a deterministic pass the tiles of keys add to each tile of dQ in the order of their tickets. So a sender
// waits only for blocks that are already running.
#pragma once

#include "kernels/hopper/backward_loads.cuh"

namespace ck::hopper {

template <class Block>
class DqSender {
 public:
  CK_DEVICE DqSender(Block& block, const BackwardArguments& args, int warp_group)
      : block_(block), args_(args), warp_group_(warp_group) {}

  CK_DEVICE void run() {
    for (; work_.acquire(); work_.release()) {
      // The first round has no dQ yet, but shows that the group's chores are done.
      handover_.relay([&] {
        if (work_->prepared.key_head.exists())
          tile::count_up(&progress_of(work_->prepared.key_head, args_).prepared);
        tile::fence_async_global();
      });
      Steps steps = work_->steps;
#pragma unroll 1
      do {
        const Head head = work_->head.in_group(steps.head_in_group(), args_.rows.group_size);
        const RowRun rows{
            head, work_->sequence.queries(),
            (steps.tile() * Block::tile_queries) + (Block::dq_rows(warp_group_) * tile::rows_per_group)};
        handover_.relay([&] {
          // By now the addition of the round before has landed, so passing its turn costs no wait.
          pass_turn();
          if (rows.first < rows.sequence.size()) {
            await_turn(rows, steps.tile());
            send(rows);
          }
          if constexpr (Block::width == Width::wide) queries_.release();
        });
      } while (steps.advance(args_.rows.group_size));
      pass_turn();
      publish(&progress_of(work_->head, args_).summed);
    }
  }

 private:
  CK_DEVICE void send(const RowRun& rows) const {
    const int count = std::min(rows.sequence.size() - rows.first, int{tile::rows_per_group});
#pragma unroll 1
    for (int index = 0; index < Block::dq_slabs; ++index) {
      const int slab = Block::dq_slab(warp_group_, index);
      if (slab >= args_.rows.dq.slabs) break;
      const uint32_t staged =
          block_.dq_staging(warp_group_, queries_.stage()) + (index * sizeof(typename Block::Slab));
      if (args_.adds_to_dq_acc) {
        const tile::BoxOrigin first = first_row(args_.tickets, rows.head, rows.sequence);
        tile::add_box(args_.dq_acc, first.moved(rows.first, slab * slab_columns), staged);
      } else {
        tile::add_floats(args_.rows.dq.row(rows.head, slab, rows.sequence.begin + rows.first), staged,
                         count * tile::panel_row_bytes);
      }
    }
    tile::commit_stores();
    tile::await_store_reads();
  }

  CK_DEVICE void await_turn(const RowRun& rows, int query_tile) {
    const Turns& turns = args_.turns;
    if (turns.counts == nullptr) return;
    const int first_query = query_tile * Block::tile_queries;
    const int first_key = work_->sequence.visibility.keys_seen_by({first_query, first_query + 1}).begin;
    const int64_t tile = (rows.head.batch * turns.batch_stride) + (rows.head.index * turns.head_stride) +
                         (rows.sequence.begin / Block::tile_queries) + query_tile;
    turn_ = turns.counts + (tile * Block::groups) + warp_group_;
    tile::await_count(turn_, (work_->first_key / Block::tile_keys) - (first_key / Block::tile_keys));
    tile::fence_async_global();
  }

  CK_DEVICE void pass_turn() {
    if (turn_ != nullptr) publish(turn_);
    turn_ = nullptr;
  }

  // Counts up once all that was sent has landed.
  CK_DEVICE static void publish(int* counter) {
    tile::await_stores();
    tile::fence_async_global();
    tile::count_up(counter);
  }

  Block& block_;
  const BackwardArguments& args_;
  int warp_group_;
  WorkReader<Block> work_{block_};
  Handover<Block::groups> handover_{block_.handover, warp_group_};
  tile::RingReader<Block::stages, true> queries_{block_.query_ring};
  int* turn_ = nullptr;
};

}  // namespace ck::hopper
