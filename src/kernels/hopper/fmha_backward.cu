// Attention backward. Blocks are persistent. A block keeps one tile of keys and values, and streams the
// queries of all heads in their group past it. Each computing warp group owns 64 of the keys.
//
// S and dP are computed transposed, so that P and dS feed dV and dK straight from registers. dQ needs the
// dS of both groups, through shared memory. It is computed one step late, so neither waits for the other.
#include "kernels/hopper/backward_transfers.cuh"
#include "kernels/hopper/entries.hpp"
#include "tile/warp_group/column_values.cuh"

namespace ck::hopper {
namespace {

using namespace tile;

// One computing warp.
template <class Block>
class Differentiator {
 public:
  CK_DEVICE Differentiator(Block& block, const BackwardArguments& args, int warp)
      : block_(block), args_(args), warp_(warp) {}

  CK_DEVICE void run() {
    for (BackwardWork work; !(work = take_work()).steps.empty();) {
      do_chores(work);
      key_rows_ = {0, work.first_key + (warp_ * rows_per_warp), work.head.index, work.head.batch};
      unmasked_tiles_ = tiles_inside<Block::tile_queries>(
          args_.visibility.queries_seeing_all({key_rows_.row, key_rows_.row + rows_per_warp}));
      dk_.clear();
      dv_.clear();
      keys_.acquire();
      values_.acquire();
      Steps steps = work.steps;
      bool is_first = true;
#pragma unroll 1
      do {
        step(steps, std::exchange(is_first, false));
      } while (steps.advance(args_.group_size));
      finish_work();
    }
    await_store_reads();
  }

 private:
  using Element = Block::Element;
  using Scores = Accumulator<Block::tile_queries>;
  using Rounded = Operand<Element, Block::tile_queries>;
  using Statistic = ColumnValues<Block::tile_queries>;
  using Dq = Accumulator<panel_columns>;
  static constexpr int head_dim = Block::head_dim;
  // dV's product can run under the arithmetic for dS only where registers can hold P twice.
  static constexpr bool starts_dv_early = Block::tile_queries == 64;

  CK_DEVICE void step(const Steps& steps, bool is_first) {
    const int stage = queries_.acquire();
    const auto q = block_.q[stage].view();
    const auto d_o = block_.d_o[stage].view();
    const uint32_t statistics = statistics_address_ + (stage * sizeof(typename Block::Statistics));

    const Statistic references(statistics);
    Scores p;
    Scores dp;
    multiply(p, own_rows(block_.k), transposed(q));
    multiply(dp, own_rows(block_.v), transposed(d_o));
    finish<1>(p);
    references.for_each([&](int row, int column, float reference) {
      p.at(row, column) = fast_exp2(fmaf(p.at(row, column), args_.scale_log2, -reference));
    });
    const Statistic row_dots(statistics + offsetof(typename Block::Statistics, row_dot));
    hide(p, steps.tile());

    Rounded rounded_p;
    if constexpr (starts_dv_early) {
      rounded_p = pinned(round_to<Element>(p));
      multiply_add(dv_, rounded_p, d_o);
    }
    finish<starts_dv_early ? 1 : 0>(dp);
    if (steps.is_last(args_.group_size)) values_.release();
    row_dots.for_each([&](int row, int column, float row_dot) {
      dp.at(row, column) = fmha::score_gradient(p.at(row, column), dp.at(row, column), row_dot);
    });
    const Rounded ds = pinned(round_to<Element>(dp));
    if constexpr (!starts_dv_early) rounded_p = pinned(round_to<Element>(p));

    const auto start_key_gradients = [&] {
      if constexpr (!starts_dv_early) multiply_add(dv_, rounded_p, d_o);
      multiply_add(dk_, ds, q);
      DsRows{ds_address_ + (parity_ * uint32_t{sizeof block_.ds[0]})}.store(ds);
    };
    if (is_first) {
      reclaim_staging();
      start_key_gradients();
      announce_staged();
      finish(dk_, dv_);
    } else {
      Dq dq;
      start_last_steps_dq(dq);
      start_key_gradients();
      finish<starts_dv_early ? 1 : 2>(dq);
      stage_dq(dq);
      finish(dk_, dv_);
    }
    queries_.release();
  }

  CK_DEVICE void hide(Scores& probabilities, int query_tile) const {
    if (unmasked_tiles_.contains(query_tile)) return;
    const auto seeing_queries = [&](int row) {
      const int key = key_rows_.row + row_in_warp(row);
      return args_.visibility.queries_seeing({key, key + 1});
    };
    probabilities.fill_outside(seeing_queries, query_tile * Block::tile_queries, 0);
  }

  CK_DEVICE void start_last_steps_dq(Dq& dq) {
    block_.ds_ready.wait(parity_ ^ 1);
    multiply(dq, transposed(block_.ds[parity_ ^ 1].view().panel(Block::dq_rows(group()))),
             block_.k.view().panel(Block::dq_panel(group())));
  }

  CK_DEVICE void stage_dq(Dq& dq) {
    block_.staging_free[group()].wait(parity_ ^ 1);
    constexpr uint32_t run_bytes = 8 * sizeof(float);
    static_for<panel_columns / 8, rows_per_lane>([&](int run, int row) {
      const uint32_t in_first_row = (dq_address_ ^ (run % 4 * run_bytes)) + (run / 4 * 4 * run_bytes);
      store_shared_pair(in_first_row + (row * panel_columns * run_bytes), dq.at(row, 2 * run),
                        dq.at(row, (2 * run) + 1));
    });
    announce_staged();
  }

  CK_DEVICE void announce_staged() {
    sync_warp();
    if (elect_one()) block_.staged[group()].arrive();
    parity_ ^= 1;
  }

  CK_DEVICE void finish_work() {
    Dq dq;
    start_last_steps_dq(dq);
    dk_.scale_rows({args_.rows.dq.scale, args_.rows.dq.scale});
    finish(dq);
    keys_.release();
    stage_dq(dq);
    block_.ds_ready.wait(parity_ ^ 1);
    if (args_.splits > 1) {
      const Head head{key_rows_.batch, key_rows_.head};
      add_to_sums(args_.dv_sums, head, key_rows_.row, dv_);
      add_to_sums(args_.dk_sums, head, key_rows_.row, dk_);
      return;
    }
    // dV is staged in the rows of dS that only this warp writes, and dK where it stages dQ.
    const SharedView<Element, Block::tile_keys, head_dim> over_ds{shared_address(block_.ds)};
    store_async(args_.dv, key_rows_, dv_, over_ds.template rows<rows_per_warp>(warp_));
    block_.staging_free[group()].wait(parity_ ^ 1);
    store_async(args_.dk, key_rows_, dk_,
                SharedView<Element, rows_per_warp, head_dim>{shared_address(&block_.staging[warp_])});
  }

  CK_DEVICE void do_chores(const BackwardWork& work) const {
    Block::for_each_chore(work, args_, [&](Head to_prepare, Head to_finish, int first_query) {
      const int query = first_query + (warp_ * rows_per_warp);
      const PreparedRows<Element, head_dim> prepared(args_.rows, to_prepare, query);
      const FinishedRows<Element, head_dim> finished(args_.rows.dq, to_finish, query);
      prepared.write();
      finished.write();
    });
    sync_warp();
  }

  CK_DEVICE BackwardWork take_work() { return uniform_fields(works_.take(block_.work)); }

  [[nodiscard]] CK_DEVICE int group() const { return static_cast<unsigned>(warp_) / warps_per_group; }
  [[nodiscard]] CK_DEVICE auto own_rows(const Block::KeyTile& keys) const {
    return keys.view().template rows<rows_per_group>(group());
  }

  using DsRows = WarpRows<Element, Block::tile_queries, Block::tile_keys * panel_row_bytes>;

  Block& block_;
  const BackwardArguments& args_;
  int warp_;
  RingReader<2> works_{block_.work_ring};
  RingReader<1> keys_{block_.k_ring};
  RingReader<1> values_{block_.v_ring};
  RingReader<Block::stages> queries_{block_.query_ring};
  uint32_t parity_ = 0;  // of this step: its buffer for dS, and its phase of the barriers

  uint32_t statistics_address_ = kept(Statistic::lane_address(block_.statistics[0].reference));
  uint32_t ds_address_ = kept(block_.ds[0].view().warp_rows(warp_).lane_address);
  uint32_t dq_address_ = kept(shared_address(
      &block_.staging[warp_].dq[row_in_warp(0)][sums_column(row_in_warp(0), 0) + column_in_warp(0)]));

  BoxOrigin key_rows_;  // this warp's
  fmha::Range unmasked_tiles_;
  Accumulator<head_dim> dk_;
  Accumulator<head_dim> dv_;
};

template <class Block>
__global__ void __launch_bounds__(Block::threads, 1)
    fmha_backward(const __grid_constant__ BackwardArguments args) {
  auto& block = shared_storage<Block>();
  const int warp = warp_index();
  if (threadIdx.x == 0) {
    for (const TensorMap* map : {&args.k, &args.q, &args.d_o, &args.statistics, &args.v}) prefetch_map(*map);
    block.init_barriers();
    fence_async_readers();
  }
  __syncthreads();
  await_previous_kernel();

  if (warp < warps_per_group) {
    shrink_registers_to<24>();
    if (warp == 1 || !elect_one()) return;
    if (warp == 0) {
      BackwardLoader(block, args).run();
    } else {
      DqSender(block, args, warp - 2).run();
    }
  } else {
    grow_registers_to<240>();
    Differentiator(block, args, warp - warps_per_group).run();
  }
}

}  // namespace

void add_backward_entries(std::vector<Entry>& entries) {
  for_each_instance<backward_tilings.size()>(
      [&]<class Element, int Instance>(Element, DataType dtype, number<Instance>) {
        using Block = BackwardBlock<Element, Instance>;
        entries.push_back({kernel_name(backward_job, dtype, backward_tilings[Instance]),
                           reinterpret_cast<const void*>(fmha_backward<Block>), sizeof(Block)});
      });
}

}  // namespace ck::hopper
