#include <cmath>
#include <utility>

#include "kernels/hopper/lean_estimates.hpp"

namespace ck::hopper::lean {
namespace {

constexpr int most_keys = 256;
constexpr int most_backward_rows = 512;

class BackwardEstimates : Estimates {
 public:
  BackwardEstimates(const fmha::Problem& problem, const Target& target) : Estimates(problem, target) {}

  Choice choose() {
    const auto for_each_tile = [](int64_t length, int most, int step, auto f) {
      for (int longest = most, tried = 0; longest >= step; longest /= 2) {
        const int tile = even_tile(length, longest, step);
        if (tile != std::exchange(tried, tile)) f(tile);
      }
    };
    for_each_tile(shape_.seqlen_k, most_keys, patch_columns, [&](int keys) {
      for_each_tile(stacked_rows(shape_), most_backward_rows, patch_rows,
                    [&](int rows) { try_tile({.rows = rows, .keys = keys}); });
    });
    return best_;
  }

 private:
  // With as many warps as fill a multiprocessor, or with half of them.
  void try_tile(Cut cut) {
    const int fitting =
        static_cast<int>(std::min<double>(blocks_that_fit(backward_layout(problem_, cut).bytes()), blocks_));
    if (fitting == 0) return;
    const int warps = static_cast<int>(std::bit_ceil<unsigned>(ceil_div(most_backward_warps, fitting)));
    for (cut.warps = warps; cut.warps > 0 && 2 * cut.warps >= warps; cut.warps /= 2) {
      const int resident = std::min(fitting, most_backward_warps / cut.warps);
      consider(cut, side_us_ + device_us(cut, resident));
    }
  }

  // The largest of three limits, and more where they are close.
  [[nodiscard]] double device_us(const Cut& cut, int resident) const {
    const BlockTime typical = time_of(cut, typical_.shape);
    const double latency =
        std::max(std::ceil(blocks_ / resident) * typical.latency, time_of(cut, shape_).latency);
    return std::hypot(latency, blocks_ * typical.work, 1.5 * traffic_us_);
  }

  [[nodiscard]] BlockTime time_of(const Cut& cut, const fmha::Shape& sizes) const {
    const auto parts = [](double length, double each) { return std::max(std::ceil(length / each), 1.0); };
    const double row_turns = parts(static_cast<double>(stacked_rows(sizes)), cut.rows);
    const double key_turns = parts(sizes.seqlen_k, cut.keys);
    // A turn's fragments of rows and of keys, and the patches across a gradient.
    const double rows = parts(static_cast<double>(stacked_rows(sizes)) / row_turns, patch_rows);
    const double keys = parts(sizes.seqlen_k / key_turns, patch_rows);
    const double across_q = parts(shape_.hdim_q, patch_columns);
    const double across_v = parts(shape_.hdim_v, patch_columns);
    const auto products_us = [&](int warps) {
      return (parts(rows * parts(keys, 2), warps) * patch_us_) +
             (parts(rows * across_q, warps) * ((key_turns > 1 ? 0.2 : 0.1) + (0.037 * keys))) +
             ((parts(keys * across_q, warps) + parts(keys * across_v, warps)) * (0.1 + (0.037 * rows)));
    };
    const double moves = 2 * patch_rows * (rows + (keys / row_turns)) * moves_per_row_;
    const double turns = row_turns * key_turns;
    return {1.1 + (turns * (2.7 + (0.035 * moves / cut.warps) + products_us(cut.warps))),
            turns * ((0.052 * cut.warps) + (0.0036 * moves) + (0.13 * products_us(1)))};
  }

  // Of a multiprocessor.
  double blocks_ =
      std::max(std::ceil(static_cast<double>(typical_.shape.batch) * shape_.heads_k / units_), 1.0);
  double patch_us_ = 0.65 + (0.8 * channels_) + features_us(0.65, 0.26);
  double moves_per_row_ = moves_per_row(3.3);
  double side_us_ =
      3.9 + (problem_.is_packed() ? 5.5 : 0) + (problem_.uses(CK_FMHA_DBIAS) || problem_.has_sinks ? 7 : 0);
};

}  // namespace

Choice choose_backward(const fmha::Problem& problem, const Target& target) {
  return BackwardEstimates(problem, target).choose();
}

}  // namespace ck::hopper::lean
