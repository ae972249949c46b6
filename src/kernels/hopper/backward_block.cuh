// What the warps of a backward block share.
#pragma once

#include "kernels/hopper/backward_pair.cuh"
#include "kernels/hopper/backward_rows.cuh"
#include "kernels/hopper/backward_steps.hpp"
#include "kernels/hopper/dq_handover.cuh"
#include "kernels/hopper/fmha_instances.hpp"
#include "kernels/hopper/tile_ranges.cuh"
#include "tile/warp_group/product.cuh"
#include "tile/warp_group/ring.cuh"

namespace ck::hopper {

// One tile of keys, and the chores that came with its ticket.
struct BackwardWork {
  Head head;  // of the keys
  int first_key = 0;
  Steps steps;  // empty: the block has finished
  fmha::Sequence sequence;
  RowShare prepared;
  RowShare finished;

  [[nodiscard]] CK_DEVICE tile::BoxOrigin key_rows(const Tickets& tickets) const {
    return first_row(tickets, head, sequence.keys()).moved(first_key);
  }
};

CK_DEVICE HeadProgress& progress_of(Head key_head, const BackwardArguments& args) {
  return args.progress[key_head.flat_index(args.tickets.heads)];
}

template <class ElementType, int Instance>
struct BackwardBlock {
  using Element = ElementType;
  static constexpr int instance = Instance;
  static constexpr int hdim_q = backward_tilings[Instance].hdim_q;
  static constexpr int hdim_v = backward_tilings[Instance].hdim_v;
  static constexpr int tile_queries = backward_tilings[Instance].queries;
  static constexpr int tile_keys = backward_tilings[Instance].keys;
  static constexpr int cluster_size = backward_cluster_size(backward_tilings[Instance]);
  static constexpr int own_keys = tile_keys / cluster_size;
  static constexpr int groups = backward_tilings[Instance].warp_groups;
  static constexpr int stages = backward_tilings[Instance].stages;
  static constexpr Scores scores = backward_tilings[Instance].scores;
  static constexpr bool has_bias_tiles = backward_tilings[Instance].has_bias_tiles();
  static constexpr bool has_whole_panels_of_dq = can_write_dq(backward_tilings[Instance]);
  static constexpr bool can_do_chores = hopper::can_do_chores(backward_tilings[Instance]);
  static constexpr int bias_stages = 128 / tile_queries;  // what fits
  static constexpr int work_stages = 4;
  static constexpr int news_stages = 2;
  static constexpr int threads = block_size(backward_tilings[Instance]);
  static constexpr int warps = groups * tile::warps_per_group;
  static constexpr int key_warps = own_keys / tile::rows_per_warp;
  static constexpr Width width = backward_tilings[Instance].width();
  static_assert(chore_queries == warps * tile::rows_per_warp);

  CK_DEVICE static int rank() { return cluster_size == 1 ? 0 : rank_in_pair(); }
  CK_DEVICE static int first_own_key() { return rank() * own_keys; }

  // A cluster's groups divide a tile of dQ by rows, or else by columns.
  static constexpr bool splits_dq_rows = tile_queries == groups * tile::rows_per_group;
  static constexpr int dq_slabs =
      splits_dq_rows ? hdim_q / slab_columns : tile::panels_for(hdim_q) / cluster_size;
  static constexpr int dq_columns = dq_slabs * slab_columns;

  CK_DEVICE static int dq_rows(int group) { return splits_dq_rows ? group : 0; }

  // Which slab of the whole tile a group's `index`th is. Of three, the last lies in a panel that both share.
  CK_DEVICE static int dq_slab(int group, int index) {
    if constexpr (width == Width::broad) return index < 2 ? (2 * group) + index : 4 + group;
    return splits_dq_rows ? index : (dq_slabs * ((groups * rank()) + group)) + index;
  }

  // Whether this sequence's dQ goes straight to its tensor.
  CK_DEVICE static bool writes_dq(const BackwardArguments& args, const fmha::Visibility& sequence) {
    return has_whole_panels_of_dq && !args.rows.sums_dq(sequence.keys);
  }

  template <int Rows, int Columns>
  using Tile = tile::SharedTile<Element, Rows, Columns>;
  using BiasTile = Tile<tile_queries, tile_keys>;

  // In the layout of the sums.
  struct alignas(1024) Slab {
    float rows[slab_rows][slab_columns];
  };

  struct DqScratch {
    Slab dq[groups][dq_slabs];
  };

  struct WideScratch {
    Tile<own_keys, groups * dq_columns> partners_k;  // the channels of this block's half of dQ
    PairMail mail;
  };

  struct Statistics {
    float reference[tile_queries];
    float row_dot[tile_queries];
    fmha::HeadDropout dropout;
    uint32_t dropout_word[scores == Scores::dropout ? tile_queries : 2];  // the others have no room
  };

  Tile<own_keys, hdim_q> k;
  Tile<own_keys, hdim_v> v;
  Tile<tile_queries, hdim_q> q[stages];
  Tile<tile_queries, hdim_v> d_o[stages];
  Tile<own_keys, tile_queries> ds[width == Width::broad ? 1 : 2];
  std::conditional_t<width == Width::wide, WideScratch, DqScratch> scratch;
  std::array<BiasTile, has_bias_tiles ? bias_stages : 0> bias;
  alignas(8) Statistics statistics[stages];
  BackwardWork work[work_stages];
  int* news[news_stages];  // counters that the herald is to count up

  tile::Ring<1> k_ring;
  tile::Ring<1> v_ring;
  tile::Ring<stages> query_ring;
  tile::Ring<bias_stages> bias_ring;
  tile::Ring<work_stages> work_ring;
  tile::Ring<news_stages> news_ring;

  HandoverBarriers<groups> handover;

  CK_DEVICE void init_barriers() {
    k_ring.init(warps);
    v_ring.init(warps);
    // Every reader of the statistics arrives. That is as fast, and racecheck can't follow a delegate.
    query_ring.init(width == Width::wide ? groups : warps * tile::warp_size, 1 + tile::warp_size);
    bias_ring.init(warps);
    work_ring.init((warps * tile::warp_size) + groups);
    news_ring.init(1, groups);
    handover.init();
    if constexpr (cluster_size > 1) scratch.mail.init(groups);
  }

  CK_DEVICE static constexpr uint32_t key_bytes() {
    return sizeof k + (cluster_size > 1 ? sizeof(WideScratch::partners_k) : 0);
  }

  // Where a group leaves its part of dQ. With wide heads that is the stage's dO or Q, which it read last.
  [[nodiscard]] CK_DEVICE uint32_t dq_staging(int group, int stage) const {
    if constexpr (width == Width::wide) {
      return group == 0 ? d_o[stage].view().address : q[stage].view().address;
    } else {
      return tile::shared_address(scratch.dq[group]);
    }
  }

  // Calls f(turn, member) for each run of rows in the work's chores.
  template <class Function>
  CK_DEVICE static void for_each_chore(const BackwardWork& work, int group_size, Function f) {
#pragma unroll 1
    for (int turn = 0; work.prepared.has(turn) || work.finished.has(turn); ++turn) {
#pragma unroll 1
      for (int member = 0; member < group_size; ++member) f(turn, member);
    }
  }
};

// The warps that read a block's works hold each until they have done with it.
template <class Block>
class WorkReader {
 public:
  CK_DEVICE explicit WorkReader(Block& block) : block_(block) {}

  // Says whether there is one.
  CK_DEVICE bool acquire() { return !block_.work[ring_.acquire()].steps.empty(); }
  CK_DEVICE void release() { ring_.release(); }
  CK_DEVICE const BackwardWork& operator*() const { return block_.work[ring_.stage()]; }
  CK_DEVICE const BackwardWork* operator->() const { return &**this; }

 private:
  Block& block_;
  tile::RingReader<Block::work_stages, true> ring_{block_.work_ring};
};

}  // namespace ck::hopper
