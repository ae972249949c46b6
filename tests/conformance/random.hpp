#pragma once

#include <cstdint>
#include <iterator>
#include <numbers>

namespace ck::test {

// SplitMix64. Unlike the standard distributions, it draws the same values with every compiler.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  // An independent generator for each key.
  [[nodiscard]] Random branch(int64_t key) const {
    return Random(Random(state_ ^ static_cast<uint64_t>(key)).bits());
  }

  // Both ends included.
  int between(int lowest, int highest) { return lowest + static_cast<int>(bits() % (highest - lowest + 1)); }

  bool one_in(int chances) { return between(1, chances) == 1; }

  template <class Items>
  auto pick(const Items& items) {
    return items[bits() % std::size(items)];
  }

  // Close to a standard normal: the sum of four uniform numbers.
  float bell() {
    float sum = 0;
    for (uint64_t parts = bits(); parts != 0; parts >>= 16U) sum += static_cast<float>(parts & 0xffffU);
    return ((sum / 0xffff) - 2) * std::numbers::sqrt3_v<float>;
  }

 private:
  uint64_t bits() {
    uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ (mixed >> 30U)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27U)) * 0x94d049bb133111eb;
    return mixed ^ (mixed >> 31U);
  }

  uint64_t state_;
};

}  // namespace ck::test
