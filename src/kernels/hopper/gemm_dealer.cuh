// The warp that draws a block's tickets, and hands their work to the others.
#pragma once

#include "kernels/hopper/gemm_pipe.cuh"
#include "tile/arch/sm90_global.cuh"

namespace ck::hopper {

template <class Pipe>
class GemmDealer {
 public:
  CK_DEVICE GemmDealer(Pipe& pipe, const GemmArguments& args) : pipe_(pipe), args_(args) {}

  // A team's first ticket is its own index. Lanes never wait apart, which would cost the scalar registers.
  CK_DEVICE void run() {
    pipe_.open(args_);
    GemmScheduler<Pipe::tile_rows> scheduler(args_);
    tile::RingWriter<Pipe::work_stages> works(pipe_.work_ring);
    int ticket = args_.team_size.quotient(static_cast<int>(blockIdx.x));
    tile::await_previous_kernel();
    for (uint32_t dealt = 0;; ++dealt) {
      // The counter's answer comes while this ticket's work is found.
      int drawn = draw_if(!args_.draws_late);
      // Chains of scalar instructions take far longer than the same ones in all lanes.
      const GemmWork work = dealt == 0 && args_.has_first_tiles
                                ? scheduler.first_work()
                                : scheduler.work_of(static_cast<int>(tile::kept(ticket)));
      const int product = tile::uniform(work.product);
      if (args_.list != nullptr) acquire_maps(product);
      if (dealt > 0 && is_patient_) await_round(ticket, tile::uniform(work.steps));
      works.write(pipe_.work, work);
      if (product == GemmWork::finished) break;
      if (args_.draws_late && rank_ == 0) {
        pipe_.nearly_loaded.wait(dealt % 2);
        drawn = draw_if(true);
      }
      if (args_.tickets != nullptr) ticket = agree_on(tile::uniform(drawn));
      ticket += takers();
    }
    if (rank_ == 0) mailbox_.await_receipt();
  }

 private:
  // Of tickets: teams, or single blocks.
  [[nodiscard]] CK_DEVICE int takers() const { return args_.team_size.quotient(static_cast<int>(gridDim.x)); }

  // Until all tickets of this one's round are drawn. Other work may keep a block off the card, so after one
  // wait as long as a tile, there is no other.
  CK_DEVICE void await_round(int ticket, int steps) {
    constexpr int64_t cycles_per_step = 1024;
    if (steps == 0) return;
    const int64_t deadline = clock64() + (steps * cycles_per_step);
    const int drawn_by_all = ticket - (ticket % takers());
    while (is_patient_ && tile::uniform(tile::read_count(args_.tickets)) < drawn_by_all)
      is_patient_ = tile::any_lane(clock64() < deadline);
  }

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
    if (has_team_) mailbox_.send(ticket);
    return ticket;
  }

  Pipe& pipe_;
  const GemmArguments& args_;
  int acquired_product_ = GemmWork::finished;
  bool has_team_ = args_.team_size.value() > 1;  // which draws tickets only if it is a pair
  int rank_ = rank_in_team(args_);
  bool is_patient_ = args_.starts_rounds_together && rank_ == 0;
  tile::PairMailbox mailbox_{pipe_.mailbox};
};

}  // namespace ck::hopper
