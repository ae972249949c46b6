// The products of a backward block, for heads of up to 128 channels.
//
// S and dP are computed transposed, so that P and dS feed dV and dK straight from registers. dQ needs the
// dS of both warp groups, through shared memory. It is computed one step late, so neither waits for the
// other.
#pragma once

#include "kernels/hopper/backward_warp.cuh"

namespace ck::hopper {

using namespace tile;

template <class Block>
class NarrowProducts {
 public:
  CK_DEVICE NarrowProducts(Block& block, const BackwardArguments& args, int warp)
      : block_(block), args_(args), warp_(block, args, warp) {}

  CK_DEVICE void run() {
    for (Steps steps; !(steps = warp_.begin_work()).empty(); warp_.end_work()) {
      dk_.clear();
      dv_.clear();
      keys_.acquire();
      values_.acquire();
      warp_.for_each_step(steps,
                          [&](const Steps& left, ScorePlace at, bool is_first) { step(left, at, is_first); });
      write_gradients();
    }
    await_store_reads();
  }

 private:
  using Element = Block::Element;
  using Warp = BackwardWarp<Block>;
  using ScoreTile = Accumulator<Block::tile_queries>;
  using Rounded = Operand<Element, Block::tile_queries>;
  template <int Columns>
  using Gradients = ScoreGradients<typename Warp::Features, Columns>;

  // dV's product can run under the arithmetic for dS only where registers can hold P twice.
  static constexpr bool has_spare_registers = Block::tile_queries == 64 || Block::hdim_q == 32;
  static constexpr bool goes_by_parts =
      Block::scores == Scores::general ||
      (!has_spare_registers && (Block::scores == Scores::capped || Block::scores == Scores::dropout ||
                                Block::scores == Scores::biased));
  static constexpr bool starts_dv_early = has_spare_registers && !goes_by_parts;

  struct Operands {
    Rounded p;
    Rounded ds;
  };

  CK_DEVICE void step(const Steps& steps, ScorePlace at, bool is_first) {
    const int stage = queries_.acquire();
    const Operands operands = differentiate_scores(steps, at, stage);
    const auto start_key_gradients = [&] {
      warp_.store_ds(operands.ds, handover_.buffer());
      if constexpr (!starts_dv_early) multiply_add(dv_, operands.p, block_.d_o[stage].view());
      multiply_add(dk_, operands.ds, block_.q[stage].view());
      // dS exists, so the bias has been read.
      if (warp_.features().has_bias_tiles()) biases_.release();
    };
    if (is_first) {
      reclaim_staging();  // of the dK and dV before
      start_key_gradients();
      handover_.end_round();
      finish(dk_, dv_);
    } else {
      typename Warp::Dq dq;
      start_previous_dq(dq);
      start_key_gradients();
      finish<starts_dv_early ? 1 : 2>(dq);
      hand_over(dq);
      finish(dk_, dv_);
    }
    queries_.release();
  }

  // S from K and Q, or dP from V and dO.
  template <class Keys, class Queries>
  CK_DEVICE void start_scores(ScoreTile& scores, const Keys& keys, const Queries& queries) const {
    multiply(scores, keys.view().template rows<rows_per_group>(warp_.group()), transposed(queries.view()));
  }

  CK_DEVICE Operands differentiate_scores(const Steps& steps, ScorePlace at, int stage)
    requires(!goes_by_parts)
  {
    const auto references = warp_.references(stage);
    const Rounded bias = load_bias<Block::tile_queries>(acquire_bias(), 0);
    ScoreTile p;
    LaneMask kept;
    if constexpr (Block::scores == Scores::dropout) {
      const auto draw = warp_.start_draw(stage);
      start_scores(p, block_.k, block_.q[stage]);
      kept = draw();
      for (uint32_t& row : kept.rows) pin(row);
    } else {
      start_scores(p, block_.k, block_.q[stage]);
    }
    ScoreTile dp;
    start_scores(dp, block_.v, block_.d_o[stage]);
    finish<1>(p);
    Gradients<Block::tile_queries> gradients(warp_.features(), at, kept);
    gradients.to_probabilities(p, args_.scale_log2, references, [&] { return bias; });
    Operands operands;
    // Registers can't hold the tanh beside P, so P takes the cap's slope as soon as dV has its copy.
    constexpr bool is_capped = Block::scores == Scores::capped;
    if constexpr (is_capped) operands.p = gradients.round_kept(p);
    gradients.scale_by_cap_slope(p);
    const auto row_dots = warp_.row_dots(stage);
    if (warp_.is_masked(steps)) {
      const LaneMask visible = warp_.visible_scores(at);
      p.fill_outside(visible, 0);
      if constexpr (is_capped) operands.p.clear_outside(visible);
    }
    if constexpr (starts_dv_early) {
      if constexpr (!is_capped) operands.p = gradients.round_kept(p);
      pin_tile(operands.p);
      multiply_add(dv_, operands.p, block_.d_o[stage].view());
    }
    finish<starts_dv_early ? 1 : 0>(dp);
    if (steps.is_last()) values_.release();
    gradients.to_score_gradients(dp, p, row_dots);
    warp_.features().add_to_dbias(dp, at);
    operands.ds = pinned(round_to<Element>(dp));
    if constexpr (!starts_dv_early) operands.p = pinned(gradients.round_kept(p));
    return operands;
  }

  // A few columns at a time, for want of registers.
  CK_DEVICE Operands differentiate_scores(const Steps& steps, ScorePlace at, int stage)
    requires goes_by_parts
  {
    constexpr int width = Block::scores >= Scores::biased ? 32 : 16;
    ScoreTile whole_p;
    ScoreTile whole_dp;
    start_scores(whole_p, block_.k, block_.q[stage]);
    start_scores(whole_dp, block_.v, block_.d_o[stage]);
    const bool is_masked = warp_.is_masked(steps);
    if (is_masked) at.visible = warp_.visible_scores(at);
    const WarpColumns<Element> bias = acquire_bias();
    finish(whole_p, whole_dp);
    if (steps.is_last()) values_.release();
    Operands operands;
    static_for<Block::tile_queries / width>([&](int part) {
      Accumulator<width> p = whole_p.template columns<width>(part);
      Accumulator<width> dp = whole_dp.template columns<width>(part);
      const ScorePlace here = at.from(part * width);
      Gradients<width> gradients(warp_.features(), here,
                                 warp_.template draw<width>(stage, here, part * width));
      const auto references = warp_.template references<width>(stage, part * width);
      gradients.to_probabilities(p, args_.scale_log2, references,
                                 [&] { return load_bias<width>(bias, part); });
      const auto row_dots = warp_.template row_dots<width>(stage, part * width);
      if (is_masked) p.fill_outside(here.visible, 0);
      operands.p.set_columns(part, pinned(gradients.round_kept(p)));
      gradients.to_score_gradients(dp, p, row_dots);
      warp_.features().add_to_dbias(dp, here);
      gradients.scale_by_cap_slope(dp);
      operands.ds.set_columns(part, pinned(round_to<Element>(dp)));
    });
    return operands;
  }

  CK_DEVICE WarpColumns<Element> acquire_bias() {
    if constexpr (Block::has_bias_tiles) {
      if (warp_.features().has_bias_tiles())
        return block_.bias[biases_.acquire()].view().warp_columns(warp_.index());
    }
    return {};
  }

  template <int Columns>
  CK_DEVICE static Operand<Element, Columns> load_bias(WarpColumns<Element> bias, int part) {
    if constexpr (Block::has_bias_tiles) return bias.template load<Columns>(part);
    return {};
  }

  CK_DEVICE void start_previous_dq(Warp::Dq& dq) {
    handover_.await_previous_ds();
    multiply(dq,
             transposed(block_.ds[handover_.previous_buffer()].view().panel(Block::dq_rows(warp_.group()))),
             block_.k.view().template from_panel<Block::dq_columns>(Block::dq_slab(warp_.group(), 0) / 2));
  }

  CK_DEVICE void hand_over(Warp::Dq& dq) {
    handover_.await_free_staging();
    warp_.stage_dq(dq);
    handover_.end_round();
  }

  CK_DEVICE void write_gradients() {
    const RowRun rows = warp_.key_rows();
    typename Warp::Dq dq;
    start_previous_dq(dq);
    finish(dq);
    keys_.release();
    hand_over(dq);
    handover_.await_previous_ds();  // frees both buffers of dS
    // dV is staged in the rows of dS that only this warp writes.
    warp_.write_dv(dv_, rows, [&] {
      const SharedView<Element, Block::tile_keys, Block::hdim_v> over_ds{shared_address(block_.ds)};
      return over_ds.template rows<rows_per_warp>(warp_.index());
    });
    warp_.write_dk(dk_, rows, [&] {
      handover_.await_free_staging();
      return warp_.template over_staged_dq<Block::hdim_q>();
    });
  }

  Block& block_;
  const BackwardArguments& args_;
  Warp warp_;
  RingReader<1> keys_{block_.k_ring};
  RingReader<1> values_{block_.v_ring};
  RingReader<Block::stages, true> queries_{block_.query_ring};
  RingReader<Block::bias_stages> biases_{block_.bias_ring};
  Handover<Block::groups> handover_{block_.handover, warp_.group()};
  Accumulator<Block::hdim_q> dk_;
  Accumulator<Block::hdim_v> dv_;
};

}  // namespace ck::hopper
