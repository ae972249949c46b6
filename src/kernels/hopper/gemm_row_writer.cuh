// The last stop of sums that have passed through shared memory. Neighbouring lanes have neighbouring columns,
// so that stores fill lines of the cache however the rows are aligned.
#pragma once

#include "kernels/hopper/gemm_math.hpp"
#include "kernels/portable/gemm_work.hpp"
#include "tile/arch/sm90_global.cuh"

namespace ck::hopper {

// Writes into E, or into the partial sums of this block's split. A lane has `Width` columns, a warp's width
// apart, and `Height` rows of them at a time.
template <class Element, int Height, int Width>
class RowWriter {
 public:
  using Values = float[Height * Width];  // row by row

  // For this lane's columns from `column` on. The bias stays as it was loaded, so that nothing waits for it.
  CK_DEVICE RowWriter(const portable::GemmWork& work, int index, Range rows, int column)
      : work_(work), index_(index), column_(column), rows_(rows) {
    const gemm::Product product = work.products.product(index);
    e_ = work.splits > 1 ? work.partial_sums(product, static_cast<int>(blockIdx.y)) : product.e;
    e_.advance((rows.begin * e_.row_stride) + (column * e_.column_stride), output_size());
    columns_ = product.n - column;
    if (epilogue().bias.data == nullptr) return;
    with_type(epilogue().bias_is_fp32, [&]<class Stored>(Stored) {
      static_for<Width>([&](int across) {
        const int offset = across * tile::warp_size;
        bias_[across] =
            tile::load_bits_if(offset < columns_, epilogue().bias.template at<Stored>(0, column + offset));
      });
    });
  }

  // Then moves on by so many rows.
  CK_DEVICE void write(Values& values, int rows_on) {
    const bool is_fp32 = output_size() == sizeof(float);
    if (has_epilogue_) {
      static_for<Height * Width>(
          [&](int i) { values[i] = fmaf(epilogue().alpha, values[i], bias(i % Width)); });
      if (const gemm::Matrix& c = epilogue().c; c.data != nullptr) [[unlikely]] {
        with_type(is_fp32, [&]<class Stored>(Stored) {
          for_own(c.at<Stored>(rows_.begin, column_) + (index_ * work_.products.batch_strides.c),
                  c.row_stride, c.column_stride, [&](int i, const Stored* from, bool exists) {
                    values[i] += epilogue().beta * tile::load_as_float_if(exists, from);
                  });
        });
      }
      activate_all(epilogue().activation, values);
    }
    with_type(is_fp32, [&]<class Stored>(Stored) {
      const auto store = [&](int64_t column_stride) {
        for_own(static_cast<Stored*>(e_.data), e_.row_stride, column_stride,
                [&](int i, Stored* to, bool exists) { store_if(exists, to, values[i]); });
      };
      // A stride that the compiler knows halves the instructions.
      if (Width > 1 && e_.column_stride != 1) [[unlikely]] {
        store(e_.column_stride);
      } else {
        store(1);
      }
      e_.advance(rows_on * e_.row_stride, sizeof(Stored));
    });
    rows_.begin += rows_on;
  }

 private:
  static constexpr bool is_all_fp32 = std::is_same_v<Element, float>;

  [[nodiscard]] CK_DEVICE const gemm::Epilogue& epilogue() const { return work_.products.first_epilogue; }
  [[nodiscard]] CK_DEVICE int output_size() const {
    return is_all_fp32 || work_.splits > 1 ? sizeof(float) : work_.products.output_size;
  }

  template <class Function>
  CK_DEVICE static void with_type(bool is_fp32, Function f) {
    if (is_fp32 || is_all_fp32) {
      f(float{});
    } else {
      f(Element{});
    }
  }

  [[nodiscard]] CK_DEVICE float bias(int across) const {
    if constexpr (!is_all_fp32) {
      if (!epilogue().bias_is_fp32) return tile::unpack<Element>(bias_[across]).x;
    }
    return __uint_as_float(bias_[across]);
  }

  // Calls f(index of the value, address, whether it exists).
  template <class Stored, class Function>
  CK_DEVICE void for_own(Stored* start, int64_t row_stride, int64_t column_stride, Function f) const {
    static_for<Height>([&](int row) {
      static_for<Width>([&](int across) {
        const int column = across * tile::warp_size;
        f((row * Width) + across, start + (column * column_stride),
          row < (column < columns_ ? rows_.size() : 0));
      });
      start += row_stride;
    });
  }

  template <class Stored>
  CK_DEVICE static void store_if(bool condition, Stored* to, float value) {
    if constexpr (std::is_same_v<Stored, float>) {
      tile::store_element_if(condition, to, value);
    } else {
      tile::store_element_if(condition, reinterpret_cast<uint16_t*>(to),
                             static_cast<uint16_t>(tile::pack<Stored>(value, 0)));
    }
  }

  const portable::GemmWork& work_;
  bool has_epilogue_ = work_.splits == 1 && !epilogue().is_identity();
  int index_;  // of the product
  int column_;
  Range rows_;  // that are left
  int columns_;
  gemm::Matrix e_;  // from this lane's next element on
  uint32_t bias_[Width]{};
};

}  // namespace ck::hopper
