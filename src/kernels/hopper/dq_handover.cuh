// How dS and dQ pass through a backward block's shared memory, in rounds: one for each step of a work, and
// one more at its end. In a round a warp group writes the step's dS and stages the dQ of the step before.
// Its sender then fences both, reports dS as readable, and sends dQ on.
//
// With wide heads the groups hand dS over by themselves. A round then stages its own step's dQ, and the extra
// one comes first.
#pragma once

#include "kernels/hopper/fmha_instances.hpp"
#include "tile/arch/sm90_copy.cuh"

namespace ck::hopper {

template <int WarpGroups>
struct HandoverBarriers {
  tile::PhaseBarrier written[WarpGroups];
  tile::PhaseBarrier readable;
  tile::PhaseBarrier sent[WarpGroups];
  tile::PhaseBarrier staged[WarpGroups];
  tile::PhaseBarrier ds_left;

  CK_DEVICE void init() {
    readable.init(WarpGroups);
    ds_left.init(WarpGroups * tile::warps_per_group);
    for (int group = 0; group < WarpGroups; ++group) {
      written[group].init(tile::warp_group_size);
      staged[group].init(tile::warps_per_group);
      sent[group].init(1);
    }
  }
};

// One warp group's side of it, held by each of its warps and by its sender.
template <int WarpGroups>
class Handover {
 public:
  CK_DEVICE Handover(HandoverBarriers<WarpGroups>& barriers, int warp_group)
      : barriers_(barriers), warp_group_(warp_group) {}

  // Where dS has two buffers, the rounds use them in turn.
  [[nodiscard]] CK_DEVICE uint32_t buffer() const { return parity_; }
  [[nodiscard]] CK_DEVICE uint32_t previous_buffer() const { return parity_ ^ 1; }

  // All of the previous round's dS can now be read, and every product on the dS before it has ended.
  CK_DEVICE void await_previous_ds() const { barriers_.readable.wait(parity_ ^ 1); }
  CK_DEVICE void await_free_staging() const { barriers_.sent[warp_group_].wait(parity_ ^ 1); }

  // Where dS has one buffer, a round has two halves. The first ends with the dS before it read and dQ staged.
  CK_DEVICE void end_first_half() const {
    tile::sync_warp();
    if (!tile::elect_one()) return;
    barriers_.ds_left.arrive();
    barriers_.staged[warp_group_].arrive();
  }
  CK_DEVICE void await_free_ds() const { barriers_.ds_left.wait(parity_); }

  CK_DEVICE void end_round() {
    barriers_.written[warp_group_].arrive();
    parity_ ^= 1;
  }

  // The sender's round.
  template <Width Heads, class StartSending>
  CK_DEVICE void relay(StartSending start_sending) {
    if constexpr (Heads == Width::broad) {
      barriers_.staged[warp_group_].wait(parity_);
      tile::fence_async_readers();
      start_sending();
    }
    barriers_.written[warp_group_].wait(parity_);
    tile::fence_async_readers();
    if constexpr (Heads != Width::wide) barriers_.readable.arrive();
    if constexpr (Heads != Width::broad) start_sending();
    tile::await_store_reads();
    barriers_.sent[warp_group_].arrive();
    parity_ ^= 1;
  }

 private:
  HandoverBarriers<WarpGroups>& barriers_;
  int warp_group_;
  uint32_t parity_ = 0;
};

}  // namespace ck::hopper
