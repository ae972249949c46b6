// The warp that draws a block's tickets, and hands their work to the others.
#pragma once

#include "kernels/hopper/gemm_pipe.cuh"
#include "tile/arch/sm90_global.cuh"

namespace ck::hopper {

template <class Pipe>
class GemmDealer {
 public:
  CK_DEVICE GemmDealer(Pipe& pipe, const GemmArguments& args) : pipe_(pipe), args_(args) {}

  // A cluster's first ticket is its own index. Lanes never wait apart, which would cost the scalar registers.
  CK_DEVICE void run() {
    GemmScheduler<Pipe::tile_rows> scheduler(args_, rank_);
    tile::RingWriter<Pipe::work_stages> works(pipe_.work_ring);
    int ticket = static_cast<int>(blockIdx.x >> int{is_paired_});
    tile::await_previous_kernel();
    for (uint32_t dealt = 0;; ++dealt) {
      // The counter's answer comes while this ticket's work is found.
      int drawn = draw_if(!args_.draws_late);
      // Chains of scalar instructions take far longer than the same ones in all lanes.
      const GemmWork work = scheduler.work_of(static_cast<int>(tile::kept(ticket)));
      const int product = tile::uniform(work.product);
      if (dealt == 0) tile::await_barriers(args_.cluster_size);
      if (args_.list != nullptr) acquire_maps(product);
      works.write(pipe_.work, work);
      if (product == GemmWork::finished) break;
      if (args_.draws_late && rank_ == 0) {
        pipe_.nearly_loaded.wait(dealt % 2);
        drawn = draw_if(true);
      }
      if (args_.tickets != nullptr) ticket = agree_on(tile::uniform(drawn));
      ticket += static_cast<int>(gridDim.x >> int{is_paired_});
    }
    if (rank_ == 0) mailbox_.await_receipt();
  }

 private:
  [[nodiscard]] CK_DEVICE int draw_if(bool condition) const {
    return tile::draw_ticket_if(
        condition && args_.tickets != nullptr && rank_ == 0 && tile::lane_index() == 0, args_.tickets);
  }

  // For the whole block, whose other warps learn of the product from this one. It empties the cache of maps.
  CK_DEVICE void acquire_maps(int product) {
    if (product == acquired_product_ || product == GemmWork::finished) return;
    acquired_product_ = product;
    const MappedProduct& maps = args_.list[product];
    for (const tile::TensorMap* map : {&maps.a, &maps.b, &maps.e}) tile::acquire_map(*map);
  }

  CK_DEVICE int agree_on(int ticket) {
    if (rank_ == 1) return mailbox_.receive();
    if (is_paired_) mailbox_.send(ticket);
    return ticket;
  }

  Pipe& pipe_;
  const GemmArguments& args_;
  int acquired_product_ = GemmWork::finished;
  bool is_paired_ = args_.cluster_size > 1;
  int rank_ = static_cast<int>(blockIdx.x) & int{is_paired_};
  tile::PairMailbox mailbox_{pipe_.mailbox};
};

}  // namespace ck::hopper
