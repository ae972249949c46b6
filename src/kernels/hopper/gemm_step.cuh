// A warp group's products of the steps through K. The matrix instruction has the width and the layouts in its
// encoding, so each choice of them has a loop of its own.
#pragma once

#include "kernels/hopper/gemm_scheduler.cuh"
#include "tile/warp_group/cluster_ring.cuh"
#include "tile/warp_group/product.cuh"

namespace ck::hopper {

template <class Element, class Pipe>
class StepProducts {
 public:
  static constexpr int tile_columns = Pipe::tile_columns;
  using Sums = tile::Accumulator<tile_columns>;

  CK_DEVICE StepProducts(Pipe& pipe, int warp_group, const GemmArguments& args)
      : pipe_(pipe),
        warp_group_(warp_group),
        operands_(pipe.operand_ring, first_of_team(args), args.team_size.value()) {}

  // Of at least one step. Sums past the last of the `columns` mean nothing. Meanwhile the output sends what
  // it still holds of the tile before.
  template <class Output>
  CK_DEVICE void sum_up(Sums& sums, MapTraits traits, int columns, int steps, Output& output) {
    const int spare_widths = std::min((tile_columns - columns) / width_step, widths_per_tiling - 1);
    const int layout = (traits.has(CK_GEMM_A, Trait::sums_across_lines) ? turned_a : 0) +
                       (traits.has(CK_GEMM_B, Trait::sums_across_lines) ? turned_b : 0);
    sum_up_by<0, layouts * widths_per_tiling>((layouts * spare_widths) + layout, sums, steps, output);
  }

  CK_DEVICE void skip(int steps) {
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      operands_.acquire();
      operands_.release();
    }
  }

 private:
  // An instruction's number is that of its layouts, after those of all wider ones.
  static constexpr int turned_a = 2;
  static constexpr int turned_b = 1;
  static constexpr int layouts = 4;

  // The instruction is one of `Count` from `Least` on.
  template <int Least, int Count, class Output>
  CK_DEVICE void sum_up_by(int instruction, Sums& sums, int steps, Output& output) {
    if constexpr (Count > 1) {
      if ((instruction & (Count / 2)) == 0) {
        sum_up_by<Least, Count / 2>(instruction, sums, steps, output);
      } else {
        sum_up_by<Least + (Count / 2), Count / 2>(instruction, sums, steps, output);
      }
    } else {
      tile::Accumulator<tile_columns - (Least / layouts * width_step)> own;
      start_step<false, Least>(own);
#pragma unroll 1
      for (int step = 1; step < steps; ++step) {
        start_step<true, Least>(own);
        tile::finish<1>();
        operands_.release();
        // By now the copy engine has emptied the staging memory.
        if (step == 1) output.send_held();
      }
      tile::finish(own);
      operands_.release();
      widen(sums, own, steps);
    }
  }

  // Left to itself, the assembler fails to fit a narrow product into the registers of the wider sums,
  // and then waits for every instruction. A zero that it doesn't know makes it copy them.
  template <int Width>
  CK_DEVICE static void widen(Sums& sums, const tile::Accumulator<Width>& own, int steps) {
    const int zero = Width < tile_columns ? tile::uniform(steps >> 31) : 0;
    sums.clear();
    static_for<Width / 2>(
        [&](int i) { sums.registers[i] = __int_as_float(tile::bits_of(own.registers[i]) | zero); });
  }

  template <bool Accumulates, int Instruction, int Width>
  CK_DEVICE void start_step(tile::Accumulator<Width>& sums) {
    using Box = tile::SharedView<Element, tile::rows_per_group, step_depth>;
    using Left = std::conditional_t<(Instruction & turned_a) != 0, tile::Transposed<Box>, Box>;
    using Right =
        std::conditional_t<(Instruction & turned_b) != 0, tile::SharedView<Element, step_depth, Width>,
                           tile::Transposed<tile::SharedView<Element, Width, step_depth>>>;
    const int stage = operands_.acquire();
    const Left a{pipe_.a[stage].view().address + (warp_group_ * panel_bytes)};
    const Right b{pipe_.b[stage].view().address};
    if constexpr (Accumulates) {
      tile::multiply_add(sums, a, b);
    } else {
      tile::multiply(sums, a, b);
    }
  }

  Pipe& pipe_;
  int warp_group_;
  tile::ClusterRingReader<Pipe::stages> operands_;
};

}  // namespace ck::hopper
