// Finds the launch of a tiling that a cost model likes best. A model is made for one width.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/hopper/gemm_cost.hpp"

namespace ck::hopper {

// Trying every combination would take far longer than a plan may. This improves one choice after the other.
template <class Model>
class GemmSearch {
 public:
  GemmSearch(const GemmTiling& tiling, const gemm::Problem& problem, const Target& target)
      : tiling_(tiling), problem_(problem), target_(target) {}

  GemmEstimate best() {
    const Model widest = model_of(tiling_.columns);
    best_ = {.width = tiling_.columns, .splits = std::max(problem_.split_k, 1)};
    if (widest.is_empty()) return best_;
    best_.microseconds = HUGE_VAL;
    for (const Sharing sharing : sharings) try_roughly(widest, sharing);
    for (int width = tiling_.columns - width_step; width >= tiling_.least_columns(); width -= width_step) {
      if (may_narrow_to(width)) try_roughly(model_of(width), best_.sharing);
    }
    refine(best_.width == tiling_.columns ? widest : model_of(best_.width));
    return best_;
  }

 private:
  // Beyond this, a narrower tile could make the tickets too many.
  static constexpr int most_narrowed_tiles = 1 << 22;
  static constexpr std::array sharings{Sharing::none, Sharing::b, Sharing::a};

  // Memory serves pairs of more splits slowly.
  [[nodiscard]] int most_paired_splits() const { return 4 * tiling_.warp_groups(); }

  [[nodiscard]] Model model_of(int width) const { return {tiling_, width, problem_, target_}; }

  // The groups of a list have no map for a narrow panel. Of the widths that need as many tiles, the least
  // wins.
  [[nodiscard]] bool may_narrow_to(int width) const {
    const int n = problem_.shapes.front().n;
    const bool is_least =
        width == tiling_.least_columns() || ceil_div(n, width - width_step) > ceil_div(n, width);
    return problem_.form != gemm::Form::list && n > width && is_least &&
           problem_.most_tiles(tiling_.rows, width) <= most_narrowed_tiles / std::max(problem_.split_k, 1);
  }

  void consider(const Model& model, const GemmEstimate& plan) {
    if (const GemmEstimate other = model.of(plan); other.microseconds < best_.microseconds) best_ = other;
  }

  // Each number of splits that fills so many rounds.
  void try_splits(const Model& model, GemmEstimate plan, std::initializer_list<double> all_rounds) {
    if (problem_.split_k != 0) return;
    int last = 1;
    for (const double rounds : all_rounds) {
      plan.splits = model.splits_filling(rounds, plan.sharing);
      if (plan.splits > last && (plan.sharing == Sharing::none || plan.splits <= most_paired_splits()))
        consider(model, plan);
      last = plan.splits;
    }
  }

  void try_roughly(const Model& model, Sharing sharing) {
    const GemmEstimate plan{.splits = std::max(problem_.split_k, 1), .sharing = sharing};
    consider(model, plan);
    try_splits(model, plan, {1});
  }

  void refine(const Model& model) {
    const Sharing tried = best_.sharing;
    for (const Sharing sharing : sharings) {
      if (sharing != tried && best_.width != tiling_.columns) try_roughly(model, sharing);
    }
    try_splits(model, best_, {0.5, 0.75, 2, 3});
    for (const ck_gemm_tensor operand : {CK_GEMM_B, CK_GEMM_A}) {
      if (!model.can_align(operand)) continue;
      GemmEstimate plan = best_;
      (operand == CK_GEMM_A ? plan.aligns_a : plan.aligns_b) = true;
      for (const Sharing sharing : {Sharing::b, Sharing::a}) {
        plan.sharing = sharing;
        consider(model, plan);
      }
    }
  }

  const GemmTiling& tiling_;
  const gemm::Problem& problem_;
  const Target& target_;
  GemmEstimate best_;
};

}  // namespace ck::hopper
