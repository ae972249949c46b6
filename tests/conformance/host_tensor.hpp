#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace ck::test {

// A shape, strides or an index, along batch, position, head and channel.
using Axes = std::array<int64_t, 4>;

enum Axis : uint8_t { batch_axis, position_axis, head_axis, channel_axis };

// Calls visit({batch, position, head, 0}) for every row of channels. Large tensors take all threads.
template <class Visit>
void for_each_row(const Axes& shape, Visit visit) {
  constexpr int64_t worth_threads = 1 << 19;
#pragma omp parallel for collapse(3) if (shape[0] * shape[1] * shape[2] * shape[3] > worth_threads)
  for (int64_t batch = 0; batch < shape[0]; ++batch) {
    for (int64_t position = 0; position < shape[1]; ++position) {
      for (int64_t head = 0; head < shape[2]; ++head) visit(Axes{batch, position, head, 0});
    }
  }
}

// Dense values. They repeat along the batch axis, so a few sequences can stand for thousands.
template <class Real>
class HostTensor {
 public:
  HostTensor() = default;
  explicit HostTensor(const Axes& shape, Real value = {})
      : shape_(shape), values_(shape[0] * shape[1] * shape[2] * shape[3], value) {}

  [[nodiscard]] const Axes& shape() const { return shape_; }
  [[nodiscard]] std::span<Real> values() { return values_; }
  [[nodiscard]] std::span<const Real> values() const { return values_; }
  [[nodiscard]] std::span<Real> row(const Axes& index) { return values().subspan(start(index), shape_[3]); }
  [[nodiscard]] std::span<const Real> row(const Axes& index) const {
    return values().subspan(start(index), shape_[3]);
  }

  // Where values()[position] lies.
  [[nodiscard]] Axes index_of(int64_t position) const {
    Axes index{};
    for (int axis = channel_axis; axis >= 0; position /= shape_[axis--])
      index[axis] = position % shape_[axis];
    return index;
  }

 private:
  [[nodiscard]] int64_t start(const Axes& index) const {
    return (((((index[0] % shape_[0]) * shape_[1]) + index[1]) * shape_[2]) + index[2]) * shape_[3];
  }

  Axes shape_{};
  std::vector<Real> values_;
};

}  // namespace ck::test
