// The products of a backward block, for heads of 192 channels with values of 128.
//
// As with narrow heads, each warp group owns 64 keys and computes dQ one step late. But dK and dV leave
// registers for only one more product at a time, and shared memory has room for only one tile of dS. So the
// dQ of the step before comes in the middle of a step, and dS is made from the rounded P.
#pragma once

#include "kernels/hopper/backward_warp.cuh"

namespace ck::hopper {

using namespace tile;

template <class Block>
class BroadProducts {
 public:
  CK_DEVICE BroadProducts(Block& block, const BackwardArguments& args, int warp)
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
  static_assert(Block::scores == Scores::plain, "there are no registers for features");

  CK_DEVICE void step(const Steps& steps, ScorePlace at, bool is_first) {
    const int stage = queries_.acquire();
    ScoreGradients<typename Warp::Features, Block::tile_queries> gradients(warp_.features(), at);

    const auto references = warp_.references(stage);
    ScoreTile s;
    multiply(s, own_rows(block_.k), transposed(block_.q[stage].view()));
    finish(s);
    gradients.to_probabilities(s, args_.scale_log2, references, [] { return Rounded{}; });
    if (warp_.is_masked(steps)) s.fill_outside(warp_.visible_scores(at), 0);
    const Rounded p = pinned(gradients.round_kept(s));

    multiply_add(dv_, p, block_.d_o[stage].view());
    if (is_first) {
      reclaim_staging();  // of the dK and dV before
      handover_.end_first_half();
      finish(dv_);
    } else {
      stage_previous_dq();
    }

    const auto row_dots = warp_.row_dots(stage);
    ScoreTile dp;
    multiply(dp, own_rows(block_.v), transposed(block_.d_o[stage].view()));
    finish(dp);
    if (steps.is_last()) values_.release();

    // dS takes the place of P, pair by pair.
    Rounded ds = p;
    row_dots.for_each_pair([&](int pair, float2 row_dot) {
      static_for<rows_per_lane>([&](int row) {
        uint32_t& both = ds.registers[(2 * pair) + row];
        pin(both);
        const float2 weight = unpack<Element>(both);
        both = pack<Element>(fmha::score_gradient(weight.x, dp.at(row, 2 * pair), row_dot.x),
                             fmha::score_gradient(weight.y, dp.at(row, (2 * pair) + 1), row_dot.y));
        pin(both);
      });
    });

    multiply_add(dk_, ds, block_.q[stage].view());
    handover_.await_free_ds();
    warp_.store_ds(ds);
    handover_.end_round();
    finish(dk_);
    queries_.release();
  }

  CK_DEVICE void stage_previous_dq() {
    handover_.await_previous_ds();
    Accumulator<panel_columns> most;
    multiply(most, transposed(block_.ds[0].view()), block_.k.view().panel(warp_.group()));
    finish(most, dv_);
    handover_.await_free_staging();
    warp_.stage_dq(most, 0, 0);
    // This waits for nothing. But it keeps the assembler from starting the next product on more registers.
    handover_.await_previous_ds();
    Accumulator<slab_columns> rest;
    multiply(rest, transposed(ds_again_), block_.k.view().half_panel(Block::dq_slab(warp_.group(), 2)));
    finish(rest);
    warp_.stage_dq(rest, 0, 2);
    handover_.end_first_half();
  }

  CK_DEVICE void write_gradients() {
    const RowRun rows = warp_.key_rows();
    stage_previous_dq();
    keys_.release();
    handover_.await_free_ds();
    handover_.end_round();
    handover_.await_previous_ds();
    warp_.write_dv(dv_, rows,
                   [&] { return block_.ds[0].view().template rows<rows_per_warp>(warp_.index()); });
    warp_.write_dk(dk_, rows, [&] {
      handover_.await_free_staging();
      return warp_.template over_staged_dq<Block::hdim_q>();
    });
  }

  template <class Keys>
  [[nodiscard]] CK_DEVICE auto own_rows(const Keys& keys) const {
    return keys.view().template rows<rows_per_group>(warp_.group());
  }

  Block& block_;
  const BackwardArguments& args_;
  Warp warp_;
  RingReader<1> keys_{block_.k_ring};
  RingReader<1> values_{block_.v_ring};
  RingReader<Block::stages, true> queries_{block_.query_ring};
  Handover<Block::groups> handover_{block_.handover, warp_.group()};
  // Hidden from the compiler, which would keep the first product's descriptors of dS for the second.
  SharedView<Element, Block::tile_keys, Block::tile_queries> ds_again_{
      static_cast<uint32_t>(uniform(block_.ds[0].view().address + lane_index()))};
  Accumulator<Block::hdim_q> dk_;
  Accumulator<Block::hdim_v> dv_;
};

}  // namespace ck::hopper
