#pragma once

#include <ckplan/ckplan.h>

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/data_type.hpp"

namespace ck {

// No tensor may hold or span more bytes, so sums and small multiples of sizes never overflow.
inline constexpr int64_t max_tensor_bytes = int64_t{1} << 48;

// Where a tensor's elements lie. Strides count elements, and may be zero or negative.
struct TensorDesc {
  DataType dtype = DataType::fp32;
  int rank = 0;
  std::array<int64_t, CK_MAX_RANK> shape{};
  std::array<int64_t, CK_MAX_RANK> strides{};

  // Contiguous where `strides` is empty. Refuses, under `name`, what can't be addressed.
  static TensorDesc make(std::string_view name, DataType dtype, std::span<const int64_t> shape,
                         std::span<const int64_t> strides = {});

  [[nodiscard]] std::span<const int64_t> used_shape() const { return std::span(shape).first(rank); }
  [[nodiscard]] std::span<const int64_t> used_strides() const { return std::span(strides).first(rank); }
  [[nodiscard]] int64_t element_count() const;
  [[nodiscard]] int64_t bytes() const { return element_count() * size_of(dtype); }

  // False only where each axis steps over all that the faster axes reach.
  [[nodiscard]] bool may_overlap_itself() const;

  // Throws if it may, as it must not when it is the output `name`.
  void refuse_overlap(std::string_view name) const;
};

}  // namespace ck
