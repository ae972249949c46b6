// Tensors of scores as they are stored: an axis with stride 0 has one entry, and the other way round.
#pragma once

#include "base/tensor_desc.hpp"
#include "ops/fmha/arguments.hpp"

namespace ck::fmha {

inline ScoreShape stored_shape(const TensorDesc& desc) {
  ScoreShape shape{};
  for (size_t axis = 0; axis < shape.size(); ++axis)
    shape[axis] = desc.strides[axis] == 0 ? 1 : static_cast<int>(desc.shape[axis]);
  return shape;
}

inline ScoreTensor strided_scores(void* data, const ScoreShape& shape, std::span<const int64_t> strides) {
  const auto stride = [&](int axis) { return shape[axis] == 1 ? 0 : strides[axis]; };
  return {data, stride(0), stride(1), stride(2), stride(3)};
}

inline ScoreTensor dense_scores(void* data, const ScoreShape& shape) {
  const int64_t keys = shape[3];
  return strided_scores(data, shape,
                        std::array<int64_t, 4>{keys * shape[2] * shape[1], keys * shape[2], keys, 1});
}

}  // namespace ck::fmha
