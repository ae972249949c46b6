// The blocks of a cluster take turns at adding up what a warp has to write. The others mail it their sums.
#pragma once

#include "kernels/hopper/gemm_instances.hpp"
#include "kernels/hopper/gemm_thin_arguments.hpp"
#include "tile/arch/sm80.cuh"
#include "tile/arch/sm90_cluster.cuh"
#include "tile/fragment.hpp"

namespace ck::hopper::thin_gemm {

class Mail {
 public:
  using Run = float[4];

  // The whole cluster calls this. Each warp has `letters` to write, and none more than `most_letters`.
  CK_DEVICE void open(const FastDivisor& sharers, int warp, int letters, int most_letters) {
    owner_ = sharers.remainder(warp);
    slots_ = tile::shared_base() + mail_offset + ((warp - owner_) * most_letters * letter_bytes) +
             (tile::lane_index() * sizeof(Run));
    arrival_ = &tile::shared_storage<tile::PhaseBarrier[most_warps]>()[warp];
    if (tile::lane_index() == 0) arrival_->init(1);
    tile::await_barriers(sharers.value());
    if (tile::lane_index() == 0) arrival_->arrive_expecting(letters * sharers.value() * letter_bytes);
  }

  [[nodiscard]] CK_DEVICE bool is_for_this_block() const { return owner_ == tile::cluster_rank(); }

  CK_DEVICE void send(int letter, const Run& sums) const {
    tile::send_four_to_block(owner_, slot(letter, tile::cluster_rank()), sums, *arrival_);
  }

  // Of the letters from all blocks, which lie one after the other.
  [[nodiscard]] CK_DEVICE uint32_t receive(int letter) const {
    arrival_->wait(0);
    return slot(letter, 0);
  }

 private:
  [[nodiscard]] CK_DEVICE uint32_t slot(int letter, int sharer) const {
    return slots_ + (((letter * tile::cluster_size()) + sharer) * letter_bytes);
  }

  int owner_ = 0;
  uint32_t slots_ = 0;
  tile::PhaseBarrier* arrival_ = nullptr;
};

}  // namespace ck::hopper::thin_gemm
