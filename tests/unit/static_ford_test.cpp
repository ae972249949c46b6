#include "base/static_ford.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <type_traits>
#include <vector>

namespace ck {
namespace {

using Indices = std::vector<std::vector<int>>;

template <class Lengths, class Orders = iota_sequence<Lengths::size>>
Indices visited() {
  Indices indices;
  static_ford<Lengths, Orders>{}([&]<int... Index>(sequence<Index...>) { indices.push_back({Index...}); });
  return indices;
}

TEST_CASE("sequence") {
  using Three = sequence<4, 0, 7>;
  STATIC_CHECK(Three::size == 3);
  STATIC_CHECK(Three::at(2) == 7);
  STATIC_CHECK(std::is_same_v<decltype(Three{}[number<0>{}]), number<4>>);
  STATIC_CHECK(sequence<2, 3, 4>::product == 24);
  STATIC_CHECK(sequence<>::product == 1);
  STATIC_CHECK(std::is_same_v<iota_sequence<3>, sequence<0, 1, 2>>);
  STATIC_CHECK(sequence<2, 0, 1>::is_permutation());
  STATIC_CHECK_FALSE(sequence<0, 0, 1>::is_permutation());
  STATIC_CHECK_FALSE(sequence<1, 2, 3>::is_permutation());
  STATIC_CHECK_FALSE(sequence<-1, 0>::is_permutation());
}

TEST_CASE("static_ford in one and two dimensions") {
  CHECK(visited<sequence<3>>() == Indices{{0}, {1}, {2}});
  CHECK(visited<sequence<2, 3>>() == Indices{{0, 0}, {0, 1}, {0, 2}, {1, 0}, {1, 1}, {1, 2}});
  CHECK(visited<sequence<2, 3>, sequence<1, 0>>() == Indices{{0, 0}, {1, 0}, {0, 1}, {1, 1}, {0, 2}, {1, 2}});
}

TEST_CASE("static_ford in three dimensions, with an order that is not its own inverse") {
  Indices expected;
  for (int k = 0; k < 4; ++k) {
    for (int i = 0; i < 2; ++i) {
      for (int j = 0; j < 3; ++j) expected.push_back({i, j, k});
    }
  }
  CHECK(visited<sequence<2, 3, 4>, sequence<2, 0, 1>>() == expected);
  std::ranges::sort(expected);
  CHECK(visited<sequence<2, 3, 4>>() == expected);
}

TEST_CASE("static_ford in four dimensions") {
  Indices expected;
  for (int l = 0; l < 2; ++l) {
    for (int j = 0; j < 3; ++j) {
      for (int i = 0; i < 2; ++i) {
        for (int k = 0; k < 4; ++k) expected.push_back({i, j, k, l});
      }
    }
  }
  CHECK(visited<sequence<2, 3, 4, 2>, sequence<3, 1, 0, 2>>() == expected);
}

TEST_CASE("static_ford with lengths of 1 and 0") {
  CHECK(visited<sequence<1>>() == Indices{{0}});
  CHECK(visited<sequence<1, 2, 1>, sequence<2, 0, 1>>() == Indices{{0, 0, 0}, {0, 1, 0}});
  CHECK(visited<sequence<1, 1, 1, 1>, sequence<3, 2, 1, 0>>() == Indices{{0, 0, 0, 0}});
  CHECK(visited<sequence<3, 0>>().empty());
}

TEST_CASE("the indices are constant expressions, and so is the loop") {
  constexpr int digits = [] {
    int result = 0;
    static_ford<sequence<2, 2>, sequence<1, 0>>{}([&](auto index) {
      constexpr int digit = 1 + (2 * index[number<0>{}]) + index[number<1>{}];
      result = (10 * result) + digit;
    });
    return result;
  }();
  STATIC_CHECK(digits == 1324);

  Indices indices;
  static_for<2, 2>([&](auto i, auto j) { indices.push_back({number<i>::value, number<j>::value}); });
  CHECK(indices == visited<sequence<2, 2>>());
}

}  // namespace
}  // namespace ck
