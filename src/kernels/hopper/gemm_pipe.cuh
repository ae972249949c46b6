// What the warps of a GEMM block hand to each other.
#pragma once

#include "kernels/hopper/gemm_bias.cuh"
#include "kernels/hopper/gemm_scheduler.cuh"
#include "tile/warp_group/cluster_ring.cuh"
#include "tile/warp_group/shared_tile.cuh"

namespace ck::hopper {

// In either layout, each 64 rows of A are one panel.
template <int TileRows, int TileColumns, int Stages>
struct GemmPipe {
  static constexpr int tile_rows = TileRows;
  static constexpr int tile_columns = TileColumns;
  static constexpr int stages = Stages;
  static constexpr int work_stages = 4;
  static constexpr int operand_warps = 2;

  tile::SharedTile<uint16_t, TileRows, step_depth> a[Stages];
  tile::SharedTile<uint16_t, TileColumns, step_depth> b[Stages];
  GemmWork work[work_stages];
  tile::Ring<Stages> operand_ring;
  tile::Ring<work_stages> work_ring;
  tile::PhaseBarrier nearly_loaded;  // flips once for each work
  tile::PairMailbox::Shared mailbox;
  BiasRing<TileColumns> bias;

  CK_DEVICE void init(int computing_warps, const GemmArguments& args) {
    operand_ring.init(computing_warps * args.cluster_size, tile::warp_size);
    const int bias_warps = args.has_epilogue ? 1 : 0;
    work_ring.init(computing_warps + operand_warps + bias_warps, tile::warp_size);
    if (args.has_epilogue) bias.ring.init(computing_warps, tile::warp_size);
    if (args.tickets != nullptr) nearly_loaded.init(1);
    mailbox.ring.init(1);
    tile::fence_async_readers();
  }

  // For a warp that loads.
  template <class Function>
  CK_DEVICE void for_each_work(Function f) {
    tile::RingReader<work_stages> works(work_ring);
    tile::await_previous_kernel();
    for (;;) {
      const GemmWork next = tile::uniform_fields(work[works.acquire()]);
      if (next.product == GemmWork::finished) break;
      f(next);
      works.release();
      tile::sync_warp();
    }
  }
};

}  // namespace ck::hopper
