// The computing warps of a backward block.
//
// S and dP are computed transposed, so that P and dS feed dV and dK straight from registers. dQ needs the
// dS of both warp groups, through shared memory. It is computed one step late, so neither waits for the
// other.
#pragma once

#include <utility>

#include "kernels/hopper/backward_block.cuh"
#include "kernels/hopper/feature_gradients.cuh"

namespace ck::hopper {

using namespace tile;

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
      end_work();
    }
    await_store_reads();
  }

 private:
  using Element = Block::Element;
  using ScoreTile = Accumulator<Block::tile_queries>;
  using Rounded = Operand<Element, Block::tile_queries>;
  using Statistic = ColumnValues<Block::tile_queries>;
  using Dq = Accumulator<panel_columns>;
  static constexpr int head_dim = Block::head_dim;
  // dV's product can run under the arithmetic for dS only where registers can hold P twice.
  static constexpr bool starts_dv_early = Block::tile_queries == 64 && !Block::is_general;

  struct Operands {
    Rounded p;
    Rounded ds;
  };

  CK_DEVICE void step(const Steps& steps, bool is_first) {
    const int stage = queries_.acquire();
    const Operands operands = differentiate_scores(steps, stage, is_first);
    const auto start_key_gradients = [&] {
      DsRows{ds_address_ + (handover_.buffer() * uint32_t{sizeof block_.ds[0]})}.store(operands.ds);
      if constexpr (!starts_dv_early) multiply_add(dv_, operands.p, block_.d_o[stage].view());
      multiply_add(dk_, operands.ds, block_.q[stage].view());
      // dS exists, so the bias has been read.
      if constexpr (Block::is_biased) biases_.release();
    };
    if (is_first) {
      reclaim_staging();  // of the dK and dV before
      start_key_gradients();
      handover_.end_round();
      finish(dk_, dv_);
    } else {
      Dq dq;
      start_previous_dq(dq);
      start_key_gradients();
      finish<starts_dv_early ? 1 : 2>(dq);
      stage_dq(dq);
      finish(dk_, dv_);
    }
    queries_.release();
  }

  CK_DEVICE void start_scores(ScoreTile& s, ScoreTile& dp, int stage) const {
    multiply(s, own_rows(block_.k), transposed(block_.q[stage].view()));
    multiply(dp, own_rows(block_.v), transposed(block_.d_o[stage].view()));
  }

  CK_DEVICE Operands differentiate_scores(const Steps& steps, int stage, bool /*is_first*/)
    requires(!Block::is_general)
  {
    const Statistic references(references_address(stage));
    ScoreTile p;
    ScoreTile dp;
    start_scores(p, dp, stage);
    finish<1>(p);
    references.for_each([&](int row, int column, float reference) {
      p.at(row, column) = fast_exp2(fmaf(p.at(row, column), args_.scale_log2, -reference));
    });
    const Statistic row_dots(row_dots_address(stage));
    if (!unmasked_tiles_.contains(steps.tile())) p.fill_outside(visible_scores(steps.tile()), 0);
    Operands operands;
    if constexpr (starts_dv_early) {
      operands.p = pinned(round_to<Element>(p));
      multiply_add(dv_, operands.p, block_.d_o[stage].view());
    }
    finish<starts_dv_early ? 1 : 0>(dp);
    if (steps.is_last()) values_.release();
    row_dots.for_each([&](int row, int column, float row_dot) {
      dp.at(row, column) = fmha::score_gradient(p.at(row, column), dp.at(row, column), row_dot);
    });
    operands.ds = pinned(round_to<Element>(dp));
    if constexpr (!starts_dv_early) operands.p = pinned(round_to<Element>(p));
    return operands;
  }

  CK_DEVICE Operands differentiate_scores(const Steps& steps, int stage, bool is_first)
    requires Block::is_general
  {
    if (is_first || args_.group_size > 1) {
      features_.enter_head(key_rows_.batch, (key_rows_.head * args_.group_size) + steps.head_in_group());
    }
    GradientTile whole{.at = {key_rows_.row, steps.tile() * Block::tile_queries},
                       .is_masked = features_.reads_tensors() || !unmasked_tiles_.contains(steps.tile()),
                       .references = references_address(stage),
                       .row_dots = row_dots_address(stage)};
    ScoreTile p;
    ScoreTile dp;
    start_scores(p, dp, stage);
    if (whole.is_masked) {
      whole.visible = visible_scores(steps.tile());
      features_.apply_mask(whole.visible, whole.at);
    }
    finish(p, dp);
    if (steps.is_last()) values_.release();
    // A few columns at a time, for want of registers.
    constexpr int width = 32;
    Operands operands;
    WarpColumns<Element> bias{};
    if constexpr (Block::is_biased) bias = block_.bias[biases_.acquire()].view().warp_columns(warp_);
    static_for<Block::tile_queries / width>([&](int part) {
      Accumulator<width> some_p = p.template columns<width>(part);
      Accumulator<width> some_dp = dp.template columns<width>(part);
      differentiate(features_, args_.scale_log2, whole.from(part * width), some_p, some_dp,
                    [&](Accumulator<width>& scores) {
                      if constexpr (Block::is_biased) add_bias_tile(scores, bias.template load<width>(part));
                    });
      operands.p.set_columns(part, pinned(round_to<Element>(some_p)));
      operands.ds.set_columns(part, pinned(round_to<Element>(some_dp)));
    });
    return operands;
  }

  [[nodiscard]] CK_DEVICE LaneMask visible_scores(int query_tile) const {
    const auto seeing_queries = [&](int row) {
      const int key = key_rows_.row + row_in_warp(row);
      return args_.visibility.queries_seeing({key, key + 1});
    };
    return LaneMask::inside(seeing_queries, query_tile * Block::tile_queries);
  }

  CK_DEVICE void start_previous_dq(Dq& dq) {
    handover_.await_previous_ds();
    multiply(dq,
             transposed(block_.ds[handover_.previous_buffer()].view().panel(Block::dq_rows(warp_group()))),
             block_.k.view().panel(Block::dq_panel(warp_group())));
  }

  CK_DEVICE void stage_dq(Dq& dq) {
    handover_.await_free_staging();
    // sums_column() is an XOR within each half of a row, and the same for rows that are 8 apart.
    constexpr uint32_t run_bytes = 8 * sizeof(float);
    constexpr uint32_t row_bytes = panel_columns * sizeof(float);
    static_for<panel_columns / 8, rows_per_lane>([&](int run, int row) {
      const uint32_t in_first_row = (dq_address_ ^ (run % 4 * run_bytes)) + (run / 4 * (row_bytes / 2));
      store_shared_pair(in_first_row + (8 * row * row_bytes), dq.at(row, 2 * run), dq.at(row, (2 * run) + 1));
    });
    handover_.end_round();
  }

  CK_DEVICE void end_work() {
    Dq dq;
    start_previous_dq(dq);
    dk_.scale_rows({args_.scale, args_.scale});
    if constexpr (Block::is_general) dv_.scale_rows({features_.kept_scale(), features_.kept_scale()});
    finish(dq);
    keys_.release();
    stage_dq(dq);
    handover_.await_previous_ds();  // frees both buffers of dS
    if (args_.blocks_per_tile > 1) {
      const Head head{key_rows_.batch, key_rows_.head};
      add_to_sums(args_.dv_sums, head, key_rows_.row, dv_);
      add_to_sums(args_.dk_sums, head, key_rows_.row, dk_);
      return;
    }
    // dV is staged in the rows of dS that only this warp writes, and dK where it stages dQ.
    const SharedView<Element, Block::tile_keys, head_dim> over_ds{shared_address(block_.ds)};
    store_async(args_.dv, key_rows_, dv_, over_ds.template rows<rows_per_warp>(warp_));
    handover_.await_free_staging();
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

  [[nodiscard]] CK_DEVICE int warp_group() const { return static_cast<unsigned>(warp_) / warps_per_group; }
  [[nodiscard]] CK_DEVICE auto own_rows(const Block::KeyTile& keys) const {
    return keys.view().template rows<rows_per_group>(warp_group());
  }

  [[nodiscard]] CK_DEVICE uint32_t references_address(int stage) const {
    return statistics_address_ + (stage * sizeof(typename Block::Statistics));
  }
  [[nodiscard]] CK_DEVICE uint32_t row_dots_address(int stage) const {
    return references_address(stage) + offsetof(typename Block::Statistics, row_dot);
  }

  using DsRows = WarpRows<Element, Block::tile_queries, Block::tile_keys * panel_row_bytes>;

  Block& block_;
  const BackwardArguments& args_;
  int warp_;
  RingReader<2> works_{block_.work_ring};
  RingReader<1> keys_{block_.k_ring};
  RingReader<1> values_{block_.v_ring};
  RingReader<Block::stages> queries_{block_.query_ring};
  RingReader<Block::bias_stages> biases_{block_.bias_ring};
  Handover<Block::groups> handover_{block_.handover, warp_group()};

  uint32_t statistics_address_ = kept(Statistic::lane_address(block_.statistics[0].reference));
  uint32_t ds_address_ = kept(block_.ds[0].view().warp_rows(warp_).lane_address);
  uint32_t dq_address_ = kept(shared_address(
      &block_.staging[warp_].dq[row_in_warp(0)][sums_column(row_in_warp(0), 0) + column_in_warp(0)]));

  BoxOrigin key_rows_;  // this warp's
  fmha::Range unmasked_tiles_;
  Accumulator<head_dim> dk_;
  Accumulator<head_dim> dv_;
  ScoreFeatures<Element, true, Block::is_biased> features_{args_.features};
};

}  // namespace ck::hopper
