// Turns tickets into work. This is all that tells the forms of GEMM apart.
#pragma once

#include "base/static_ford.hpp"
#include "kernels/hopper/gemm_arguments.hpp"
#include "kernels/hopper/gemm_instances.hpp"
#include "kernels/hopper/gemm_tile_order.hpp"
#include "tile/arch/sm90_cluster.cuh"

namespace ck::hopper {

// Quicker than Range::part, where nothing can overflow.
CK_DEVICE Range short_part(Range all, int index, int length) {
  const int begin = std::min(all.begin + (index * length), all.end);
  return {begin, std::min(begin + length, all.end)};
}

CK_DEVICE int rank_in_team(const GemmArguments& args) {
  return args.team_size.remainder(tile::cluster_rank());
}

// Its rank in the cluster.
CK_DEVICE int first_of_team(const GemmArguments& args) { return tile::cluster_rank() - rank_in_team(args); }

// One split of one tile. The ranges count from the start of the whole operands, ragged or not.
struct GemmWork {
  static constexpr int finished = -1;

  int product = finished;
  int split = 0;  // among those in the workspace
  Range rows;
  Range columns;  // these or the rows are empty for a block that only keeps in step with its team
  Range depth;
  int steps = 0;
  MapTraits traits;
  Sharing sharing = Sharing::none;

  [[nodiscard]] CK_DEVICE int batch_in(ck_gemm_tensor operand) const {
    return traits.has(operand, Trait::is_batched) ? product : 0;
  }
};

// Used by a whole warp, with tickets that only grow. Where products differ, each lane holds one of the 32
// that the tickets have reached, so offsets need no launch that adds them up.
template <int TileRows>
class GemmScheduler {
 public:
  CK_DEVICE explicit GemmScheduler(const GemmArguments& args) : args_(args) {}

  CK_DEVICE GemmWork work_of(int ticket) {
    if (ticket >= args_.most_tickets) return {};
    const int halves = ticket - args_.first_halved;
    GemmWork work = whole_work_of(halves < 0 ? ticket : args_.first_halved + (halves / 2));
    if (halves >= 0) work.rows = short_part(work.rows, halves % 2, TileRows / 2);
    return work;
  }

  // That of the block's first ticket, where the arguments list it.
  [[nodiscard]] CK_DEVICE GemmWork first_work() const {
    const FirstTiles::Tile first = args_.first_tiles[blockIdx.x];
    GemmWork work = sized(args_.whole.sizes);
    work.product = first.layer;
    work.steps = steps_in(work.depth);
    if (args_.splits.value() > 1) {
      work.product = args_.splits.quotient(first.layer);
      narrow_to_split(work, args_.splits.remainder(first.layer));
    }
    narrow_to_tile(work, first.place());
    return work;
  }

 private:
  CK_DEVICE GemmWork whole_work_of(uint32_t ticket) {
    GemmWork product = sized(args_.whole.sizes);
    if (args_.form == gemm::Form::batched) {
      product.product = args_.products == 1 ? 0 : ticket / tickets_of(product);
      ticket -= product.product * tickets_of(product);
    } else {
      while (ticket >= tickets_so_far_) {
        if (next_product_ >= args_.products) return {};
        look_ahead();
      }
      const bool holds_it = ticket - first_held_ticket_ < held_tickets_;
      const int lane = __ffs(static_cast<int>(__ballot_sync(tile::all_lanes, holds_it ? 1 : 0))) - 1;
      const auto fetch = [&](int value) { return static_cast<int>(tile::from_lane(value, lane)); };
      product = {.product = next_product_ - tile::warp_size + lane,
                 .rows = {fetch(held_.rows.begin), fetch(held_.rows.end)},
                 .columns = {0, fetch(held_.columns.end)},
                 .depth = {fetch(held_.depth.begin), fetch(held_.depth.end)},
                 .traits = {fetch(held_.traits.bits)}};
      ticket -= fetch(first_held_ticket_);
    }
    return part_of(product, ticket);
  }

  CK_DEVICE static GemmWork sized(const ProductSizes& sizes) {
    return {.rows = {0, sizes.m}, .columns = {0, sizes.n}, .depth = {0, sizes.k}, .traits = sizes.traits};
  }

  [[nodiscard]] CK_DEVICE TileSnake tiles_of(const GemmWork& product) const {
    return {ceil_div<uint32_t>(product.rows.size(), TileRows),
            static_cast<uint32_t>(args_.tile_width.parts_of(product.columns.size()))};
  }

  [[nodiscard]] CK_DEVICE uint32_t tickets_per_split(const GemmWork& product) const {
    return tiles_of(product).tickets(args_.usual_sharing, args_.rectangle);
  }

  [[nodiscard]] CK_DEVICE uint32_t tickets_of(const GemmWork& product) const {
    return tickets_per_split(product) * args_.splits.value();
  }

  // All of a group's work, as if it were one tile.
  [[nodiscard]] CK_DEVICE GemmWork group(int index) const {
    if (index >= args_.products) return {};
    if (args_.form == gemm::Form::list) return sized(args_.list[index].sizes);
    GemmWork product = sized(args_.whole.sizes);
    const Range share = args_.offsets.range(index);
    if (args_.form == gemm::Form::ragged_k) {
      product.depth = share;
    } else {
      product.rows = share;
      if (index == args_.offsets.groups) product.depth = {};
    }
    return product;
  }

  // The deepest groups get the first tickets, so that the shallow ones fill the gaps at the end.
  CK_DEVICE void look_ahead() {
    constexpr int at_once = 8;
    held_ = group(next_product_ + tile::lane_index());
    held_tickets_ = tickets_of(held_);
    first_held_ticket_ = tickets_so_far_;
    const uint32_t rank = ((steps_in(held_.depth) + 1) * tile::warp_size) - tile::lane_index();
    const int groups = std::min(args_.products - next_product_, int{tile::warp_size});
#pragma unroll 1
    for (int first = 0; first < groups; first += at_once) {
      static_for<at_once>([&](int next) {
        const uint32_t tickets = tile::from_lane(held_tickets_, first + next);
        first_held_ticket_ += tile::from_lane(rank, first + next) > rank ? tickets : 0;
      });
    }
    tickets_so_far_ += __reduce_add_sync(tile::all_lanes, held_tickets_);
    next_product_ += tile::warp_size;
  }

  CK_DEVICE static int steps_in(Range depth) {
    return static_cast<int>(static_cast<uint32_t>(depth.size() + step_depth - 1) / step_depth);
  }

  CK_DEVICE void narrow_to_split(GemmWork& work, int split) const {
    work.split = args_.sharers.quotient(split);
    if (args_.splits_take_turns) {
      work.depth.begin += split * step_depth;
      work.steps = args_.splits.parts_of(std::max(work.steps - split, 0));
    } else {
      work.depth = short_part(work.depth, split, args_.splits.parts_of(work.steps) * step_depth);
      work.steps = steps_in(work.depth);
    }
  }

  CK_DEVICE void narrow_to_tile(GemmWork& work, TileSnake::Place place) const {
    work.rows = short_part(work.rows, place.row, TileRows);
    work.columns = short_part(work.columns, place.column, args_.tile_width.value());
    work.sharing = place.sharing;
  }

  [[nodiscard]] CK_DEVICE GemmWork part_of(const GemmWork& product, uint32_t ticket) const {
    GemmWork work = product;
    work.steps = steps_in(work.depth);
    if (args_.splits.value() > 1) {
      const int sharer = args_.sharers.remainder(static_cast<int>(ticket));
      ticket = args_.sharers.quotient(static_cast<int>(ticket));
      narrow_to_split(
          work, (static_cast<int>(ticket / tickets_per_split(product)) * args_.sharers.value()) + sharer);
      ticket %= tickets_per_split(product);
    }
    if (args_.usual_sharing == Sharing::rectangle) {
      narrow_to_tile(work, tiles_of(product).place_of(ticket, rank_, args_.rectangle));
    } else if (const uint32_t tile = (ticket * args_.team_size.value()) + rank_;
               tile < tiles_of(product).size()) {
      narrow_to_tile(work, tiles_of(product).place_of(tile, args_.usual_sharing));
    } else {
      work.rows = work.columns = {};
    }
    return work;
  }

  const GemmArguments& args_;
  int rank_ = rank_in_team(args_);
  int next_product_ = 0;
  uint32_t tickets_so_far_ = 0;  // of the products before the next
  GemmWork held_;
  uint32_t held_tickets_ = 0;
  uint32_t first_held_ticket_ = 0;
};

}  // namespace ck::hopper
