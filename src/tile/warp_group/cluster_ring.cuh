// Rings that span one block, or several neighbours in a cluster.
#pragma once

#include "tile/arch/sm90_cluster.cuh"
#include "tile/warp_group/ring.cuh"

namespace ck::tile {

// It takes a register more than RingPosition, and spares the steps of small tiles the wait for a division.
template <int Stages>
class QuickPosition {
 public:
  [[nodiscard]] CK_DEVICE int stage() const { return stage_; }
  [[nodiscard]] CK_DEVICE uint32_t lap() const { return lap_; }
  CK_DEVICE void advance() {
    const bool is_last = stage_ == Stages - 1;
    stage_ = is_last ? 0 : stage_ + 1;
    lap_ ^= uint32_t{is_last};
  }

 private:
  int stage_ = 0;
  uint32_t lap_ = 0;
};

// Each block has a ring of its own, which the other blocks' loads may fill too. So its readers are the warps
// of all blocks. All lanes of a warp count as writers, which keeps the loads' coordinates in scalar
// registers.
//
// Two warps take turns at the stages, since one can't start loads as quickly as small tiles use them up.
template <int Stages>
class ClusterRingWriter {
 public:
  static_assert(Stages % 2 == 0);

  CK_DEVICE ClusterRingWriter(Ring<Stages>& ring, int turn) : ring_(ring), turn_(turn) {}

  // In this warp's turn, one lane calls start_loads(stage, arrival) once the next stage is free in all
  // blocks. Each lane expects an equal share of the `bytes` that are to come.
  template <class Function>
  CK_DEVICE void load(uint32_t bytes, Function start_loads) {
    if (const int stage = next_.stage(); stage % 2 == turn_) {
      await_free_stage();
      ring_.filled[stage].arrive_expecting(bytes / warp_size);
      if (elect_one()) start_loads(stage, ring_.filled[stage]);
      sync_warp();
    }
    next_.advance();
  }

  // A block must not end while others may still arrive at its barriers.
  CK_DEVICE void await_readers() {
#pragma unroll 1
    for (int stage = 0; stage < Stages; ++stage, next_.advance()) await_free_stage();
  }

 private:
  CK_DEVICE void await_free_stage() { ring_.emptied[next_.stage()].wait(next_.lap() ^ 1); }

  Ring<Stages>& ring_;
  int turn_;
  QuickPosition<Stages> next_;
};

// Used by a whole warp, which may hold several stages and releases the oldest first.
template <int Stages>
class ClusterRingReader {
 public:
  CK_DEVICE ClusterRingReader(Ring<Stages>& ring, int first_rank, int blocks)
      : ring_(ring),
        tells_a_block_(lane_index() < blocks),
        told_block_(first_rank + (tells_a_block_ ? lane_index() : 0)) {}

  CK_DEVICE int acquire() {
    const int stage = next_.stage();
    ring_.filled[stage].wait(next_.lap());
    next_.advance();
    return stage;
  }

  CK_DEVICE void release() {
    arrive_in_block_if(tells_a_block_, ring_.emptied[oldest_.stage()], told_block_);
    oldest_.advance();
  }

 private:
  Ring<Stages>& ring_;
  bool tells_a_block_;
  int told_block_;
  QuickPosition<Stages> next_;
  QuickPosition<Stages> oldest_;
};

// Hands numbers that aren't negative from a warp of a pair's first block to a warp of its second.
class PairMailbox {
 public:
  struct Shared {
    Ring<1> ring;
    int value;
  };

  CK_DEVICE explicit PairMailbox(Shared& shared) : shared_(shared) {}

  CK_DEVICE void send(int value) {
    await_receipt();
    if (elect_one()) send_to_block(1, shared_.value, value, shared_.ring.filled[0]);
    sync_warp();
    lap_ ^= 1;
  }

  // The sender calls this before its block ends, since the receipt goes to that block's memory.
  CK_DEVICE void await_receipt() { shared_.ring.emptied[0].wait(lap_ ^ 1); }

  CK_DEVICE int receive() {
    if (elect_one()) shared_.ring.filled[0].arrive_expecting(sizeof(int));
    sync_warp();
    shared_.ring.filled[0].wait(lap_);
    const int value = uniform(shared_.value);
    // The receipt depends on the value, or it could overtake the read, which waits behind the products.
    arrive_in_block_if(lane_index() == 0 && value >= 0, shared_.ring.emptied[0], 0);
    lap_ ^= 1;
    return value;
  }

 private:
  Shared& shared_;
  uint32_t lap_ = 0;
};

}  // namespace ck::tile
