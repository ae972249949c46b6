// What the warps of a backward block share.
#pragma once

#include "kernels/hopper/fmha_arguments.hpp"
#include "kernels/hopper/persistent.cuh"
#include "kernels/hopper/query_rows.cuh"
#include "tile/warp_group/product.cuh"
#include "tile/warp_group/ring.cuh"

namespace ck::hopper {

// One tile of keys, and the chores that came with its ticket. The heads are those of the keys.
struct BackwardWork {
  Head head;
  int first_key = 0;
  fmha::Range query_tiles;  // empty: the block has finished
  Head prepared;
  Head finished;
  int chore_part = 0;
};

// The steps of a work: each tile of queries, and within it each head of the group. In that order blocks
// with neighbouring keys stay close together, and find each other's loads and sums in the L2 cache.
class Steps {
 public:
  CK_DEVICE Steps(fmha::Range query_tiles, int group_size) : tiles_(query_tiles), group_size_(group_size) {}

  [[nodiscard]] CK_DEVICE int tile() const { return tiles_.begin; }
  [[nodiscard]] CK_DEVICE int head_in_group() const { return head_; }
  [[nodiscard]] CK_DEVICE bool is_last() const { return tiles_.size() == 1 && head_ == group_size_ - 1; }

  // Says whether there is another.
  CK_DEVICE bool advance() {
    if (++head_ == group_size_) {
      head_ = 0;
      ++tiles_.begin;
    }
    return !tiles_.empty();
  }

 private:
  fmha::Range tiles_;
  int group_size_;
  int head_ = 0;
};

template <class ElementType, int Instance>
struct BackwardBlock {
  using Element = ElementType;
  static constexpr int head_dim = backward_tilings[Instance].head_dim;
  static constexpr int tile_queries = backward_tilings[Instance].queries;
  static constexpr int tile_keys = backward_tilings[Instance].keys;
  static constexpr int groups = backward_tilings[Instance].warp_groups;
  static constexpr int stages = backward_tilings[Instance].stages;
  static constexpr int threads = block_size(backward_tilings[Instance]);
  static constexpr int warps = groups * tile::warps_per_group;
  static constexpr int dq_panels = head_dim / tile::panel_columns;
  static_assert(dq_panels * (tile_queries / tile::rows_per_group) == groups,
                "each group computes 64 x 64 of dQ");

  using QueryTile = tile::SharedTile<Element, tile_queries, head_dim>;
  using KeyTile = tile::SharedTile<Element, tile_keys, head_dim>;

  struct alignas(128) Statistics {
    float reference[tile_queries];
    float row_dot[tile_queries];
  };

  // A warp's part of dQ, in the layout of the sums.
  struct alignas(1024) Staging {
    float dq[tile::rows_per_warp][tile::panel_columns];
  };

  KeyTile k;
  KeyTile v;
  QueryTile q[stages];
  QueryTile d_o[stages];
  tile::SharedTile<Element, tile_keys, tile_queries> ds[2];
  Staging staging[warps];
  Statistics statistics[stages];
  BackwardWork work[2];

  tile::Ring<1> k_ring;
  tile::Ring<1> v_ring;
  tile::Ring<stages> query_ring;
  tile::Ring<2> work_ring;

  // Each of these flips once for every step of a work, and once more at its end.
  tile::PhaseBarrier staged[groups];        // the group has written this step's dS and the last step's dQ
  tile::PhaseBarrier ds_ready;              // both groups have, and the tensor cores can see it
  tile::PhaseBarrier staging_free[groups];  // the group's dQ has left

  CK_DEVICE void init_barriers() {
    k_ring.init(warps);
    v_ring.init(warps);
    query_ring.init(warps);
    work_ring.init(warps + groups);
    ds_ready.init(groups);
    for (int group = 0; group < groups; ++group) {
      staged[group].init(tile::warps_per_group);
      staging_free[group].init(1);
    }
  }

  // Which 64 x 64 of a tile of dQ a group computes.
  CK_DEVICE static int dq_panel(int group) { return group % dq_panels; }
  CK_DEVICE static int dq_rows(int group) { return group / dq_panels; }

  // A chore has 16 queries for each warp.
  static constexpr int chore_queries = warps * tile::rows_per_warp;

  // Calls f(head to prepare, head to finish, first query), with heads of queries, for the work's chores.
  template <class Function>
  CK_DEVICE static void for_each_chore(const BackwardWork& work, const BackwardArguments& args, Function f) {
    if (!work.prepared.exists() && !work.finished.exists()) return;
#pragma unroll 1
    for (int query = work.chore_part * chore_queries; query < args.rows.shape.seqlen_q;
         query += args.order.tiles_per_head * chore_queries) {
#pragma unroll 1
      for (int member = 0; member < args.group_size; ++member) {
        f(work.prepared.in_group(member, args.group_size), work.finished.in_group(member, args.group_size),
          query);
      }
    }
  }
};

}  // namespace ck::hopper
