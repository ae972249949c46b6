#pragma once

#include "base/host_device.hpp"
#include "base/sequence.hpp"

namespace ck {

// Calls f(index) for every index of the box `Lengths`, unrolled. `Orders` lists the dimensions from the
// outermost loop to the innermost. The index is a sequence in the original order of dimensions.
template <class Lengths, class Orders = iota_sequence<Lengths::size>>
struct static_ford {
  static_assert(Orders::size == Lengths::size && Orders::is_permutation(),
                "the orders of a static_ford must be a permutation of its dimensions");

  template <class Function>
  CK_HOST_DEVICE constexpr void operator()(Function&& f) const {
    visit(f, iota_sequence<Lengths::product>{});
  }

 private:
  CK_HOST_DEVICE static constexpr int coordinate(int step, int dimension) {
    for (int loop = Orders::size - 1; Orders::at(loop) != dimension; --loop) {
      step /= Lengths::at(Orders::at(loop));
    }
    return step % Lengths::at(dimension);
  }

  template <int Step, int... Dimensions>
  CK_HOST_DEVICE static constexpr auto index_at(sequence<Dimensions...> /*all*/) {
    return sequence<coordinate(Step, Dimensions)...>{};
  }

  template <class Function, int... Steps>
  CK_HOST_DEVICE static constexpr void visit([[maybe_unused]] Function& f, sequence<Steps...> /*all*/) {
    (f(index_at<Steps>(iota_sequence<Lengths::size>{})), ...);
  }
};

// static_ford with the index spread out: f(number<i0>, number<i1>, ...).
template <int... Lengths, class Function>
CK_HOST_DEVICE constexpr void static_for(Function&& f) {
  static_ford<sequence<Lengths...>>{}([&]<int... Index>(sequence<Index...>) { f(number<Index>{}...); });
}

}  // namespace ck
