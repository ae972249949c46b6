#include "base/tensor_desc.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "base/message.hpp"

namespace ck {

TensorDesc TensorDesc::make(std::string_view name, DataType dtype, std::span<const int64_t> shape,
                            std::span<const int64_t> strides) {
  if (!strides.empty() && strides.size() != shape.size()) {
    reject("{}.strides has {} entries, but {} has shape [{}] and needs {}", name, strides.size(), name,
           listed(shape), shape.size());
  }
  // Doubles are exact up to the limit and can't overflow beyond it.
  const double most_elements = static_cast<double>(max_tensor_bytes) / static_cast<double>(size_of(dtype));
  double elements = 1;
  double reach = 1;
  TensorDesc desc{.dtype = dtype, .rank = static_cast<int>(shape.size())};
  for (int axis = desc.rank - 1; axis >= 0; --axis) {
    desc.shape[axis] = shape[axis];
    desc.strides[axis] = strides.empty() ? static_cast<int64_t>(elements) : strides[axis];
    const auto length = static_cast<double>(std::max<int64_t>(shape[axis], 1));
    elements *= length;
    if (elements > most_elements) {
      reject("{} with shape [{}] overflows the limit of 2^48 bytes", name, listed(shape));
    }
    const double step = std::abs(static_cast<double>(desc.strides[axis]));
    reach += step * (length - 1);
    if (std::max(step, reach) > most_elements) {
      reject("{}.strides [{}] with shape [{}] overflow the limit of 2^48 bytes", name, listed(strides),
             listed(shape));
    }
  }
  return desc;
}

int64_t TensorDesc::element_count() const {
  return std::accumulate(shape.begin(), shape.begin() + rank, int64_t{1}, std::multiplies{});
}

bool TensorDesc::may_overlap_itself() const {
  if (element_count() == 0) return false;
  for (int axis = 0; axis < rank; ++axis) {
    if (shape[axis] == 1) continue;
    const int64_t step = std::abs(strides[axis]);
    int64_t faster_reach = 0;
    for (int other = 0; other < rank; ++other) {
      const int64_t other_step = std::abs(strides[other]);
      if (other != axis && other_step <= step) faster_reach += other_step * (shape[other] - 1);
    }
    if (step <= faster_reach) return true;
  }
  return false;
}

void TensorDesc::refuse_overlap(std::string_view name) const {
  if (!may_overlap_itself()) return;
  reject("{0}.strides [{1}] make the output {0} of shape [{2}] overlap itself", name, listed(used_strides()),
         listed(used_shape()));
}

}  // namespace ck
