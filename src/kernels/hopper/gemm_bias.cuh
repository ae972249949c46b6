#pragma once

#include "kernels/hopper/gemm_patch.cuh"
#include "tile/warp_group/ring.cuh"

namespace ck::hopper {

// A tile's bias, spread over a warp: a lane has two columns of each panel. They stay as they were loaded, so
// that nothing waits for them before the products are done.
template <class Element, int Columns>
class TileBias {
 public:
  CK_DEVICE void load(const gemm::Epilogue& epilogue, Range columns) {
    if (epilogue.bias_is_fp32) {
      load_as<float>(epilogue.bias, columns);
    } else {
      load_as<Element>(epilogue.bias, columns);
    }
  }

  CK_DEVICE void store(float2 (&pairs)[Columns / 2], const gemm::Epilogue& epilogue) const {
    static_for<count / 2>([&](int panel) {
      pairs[(panel * tile::warp_size) + tile::lane_index()] = {value(2 * panel, epilogue),
                                                               value((2 * panel) + 1, epilogue)};
    });
  }

 private:
  template <class Stored>
  CK_DEVICE void load_as(const gemm::Matrix& bias, Range columns) {
    const int first = columns.begin + (2 * tile::lane_index());
    const int left = bias.data != nullptr ? columns.end - first : 0;
    const Stored* own = bias.at<Stored>(0, first);
    static_for<count / 2, 2>([&](int panel, int half) {
      const int column = (panel * tile::panel_columns) + half;
      bits_[(2 * panel) + half] = tile::load_bits_if(column < left, own + (column * bias.column_stride));
    });
  }

  [[nodiscard]] CK_DEVICE float value(int index, const gemm::Epilogue& epilogue) const {
    return epilogue.bias_is_fp32 ? __uint_as_float(bits_[index]) : tile::unpack<Element>(bits_[index]).x;
  }

  static constexpr int count = 2 * Columns / tile::panel_columns;
  uint32_t bits_[count]{};
};

// A warp of its own fetches the bias of the coming tiles, since a shallow tile is done before a load returns.
template <int Columns>
struct BiasRing {
  static constexpr int stages = 2;

  alignas(16) float2 pairs[stages][Columns / 2];
  tile::Ring<stages> ring;

  // sums = alpha * sums + bias
  CK_DEVICE void scale_and_add(tile::Accumulator<Columns>& sums, float alpha, int stage) const {
    const float2* own = &pairs[stage][tile::column_in_warp(0) / 2];
    static_for<Columns / 8>([&](int pair) {
      const float2 bias = own[pair * tile::lanes_per_row];
      static_for<tile::rows_per_lane>([&](int row) {
        sums.at(row, 2 * pair) = fmaf(alpha, sums.at(row, 2 * pair), bias.x);
        sums.at(row, (2 * pair) + 1) = fmaf(alpha, sums.at(row, (2 * pair) + 1), bias.y);
      });
    });
  }
};

}  // namespace ck::hopper
