// What the warps of a backward block share.
#pragma once

#include "kernels/hopper/backward_rows.cuh"
#include "kernels/hopper/backward_steps.hpp"
#include "kernels/hopper/dq_handover.cuh"
#include "kernels/hopper/fmha_instances.hpp"
#include "kernels/hopper/tile_ranges.cuh"

#include "tile/warp_group/product.cuh"
#include "tile/warp_group/ring.cuh"

namespace ck::hopper {

// One tile of keys, and the chores that came with its ticket. The heads are those of the keys.
struct BackwardWork {
  Head head;
  int first_key = 0;
  Steps steps;  // empty: the block has finished
  Head prepared;
  Head finished;
  int chore_part = 0;
};

template <class ElementType, int Instance>
struct BackwardBlock {
  using Element = ElementType;
  static constexpr int instance = Instance;
  static constexpr int head_dim = backward_tilings[Instance].head_dim;
  static constexpr int tile_queries = backward_tilings[Instance].queries;
  static constexpr int tile_keys = backward_tilings[Instance].keys;
  static constexpr int groups = backward_tilings[Instance].warp_groups;
  static constexpr int stages = backward_tilings[Instance].stages;
  static constexpr bool is_general = backward_tilings[Instance].is_general();
  static constexpr bool is_biased = backward_tilings[Instance].scores == Scores::biased;
  static constexpr int bias_stages = 128 / tile_queries;  // what fits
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

  using BiasTile = tile::SharedTile<Element, tile_queries, tile_keys>;

  KeyTile k;
  KeyTile v;
  QueryTile q[stages];
  QueryTile d_o[stages];
  tile::SharedTile<Element, tile_keys, tile_queries> ds[2];
  Staging staging[warps];
  std::array<BiasTile, is_biased ? bias_stages : 0> bias;
  Statistics statistics[stages];
  BackwardWork work[2];

  tile::Ring<1> k_ring;
  tile::Ring<1> v_ring;
  tile::Ring<stages> query_ring;
  tile::Ring<bias_stages> bias_ring;
  tile::Ring<2> work_ring;

  HandoverBarriers<groups> handover;

  CK_DEVICE void init_barriers() {
    k_ring.init(warps);
    v_ring.init(warps);
    query_ring.init(warps);
    bias_ring.init(warps);
    work_ring.init(warps + groups + (is_biased ? 1 : 0));
    handover.init();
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
    for (int query = work.chore_part * chore_queries; query < args.shape.seqlen_q;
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
