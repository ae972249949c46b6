#pragma once

#include "kernels/hopper/gemm_patch.cuh"

namespace ck::hopper {

// A tile's bias, spread over a warp: a lane has two columns of each panel. They stay as they were loaded, so
// that nothing waits for them before the products are done.
template <class Element, int Columns>
class TileBias {
 public:
  CK_DEVICE void load(const gemm::Epilogue& epilogue, Range columns) {
    static_for<Columns / tile::panel_columns, 2>([&](int panel, int half) {
      const int column = columns.begin + (panel * tile::panel_columns) + (2 * tile::lane_index()) + half;
      const bool exists = epilogue.bias.data != nullptr && column < columns.end;
      bits_[(2 * panel) + half] = epilogue.bias_is_fp32
                                      ? tile::load_bits_if(exists, epilogue.bias.at<float>(0, column))
                                      : tile::load_bits_if(exists, epilogue.bias.at<Element>(0, column));
    });
  }

  // panel = alpha * panel + bias, for one panel after the other.
  CK_DEVICE void scale_and_add_next(Panel& panel, const gemm::Epilogue& epilogue) {
    static_for<2>([&](int half) {
      const float own =
          epilogue.bias_is_fp32 ? __uint_as_float(bits_[half]) : tile::unpack<Element>(bits_[half]).x;
      static_for<Panel::columns_per_lane / 2>([&](int pair) {
        const float bias = __shfl_sync(tile::all_lanes, own, tile::column_in_warp(2 * pair) / 2);
        static_for<tile::rows_per_lane>([&](int row) {
          float& sum = panel.at(row, (2 * pair) + half);
          sum = fmaf(epilogue.alpha, sum, bias);
        });
      });
    });
    if constexpr (count > 2) static_for<count - 2>([&](int i) { bits_[i] = bits_[i + 2]; });
  }

 private:
  static constexpr int count = 2 * Columns / tile::panel_columns;
  uint32_t bits_[count]{};
};

}  // namespace ck::hopper
