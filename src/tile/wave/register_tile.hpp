// Matrices in the registers of one wave, and their product.
#pragma once

#include "base/static_ford.hpp"
#include "tile/arch/wave.hpp"

namespace ck::wave {

using tile::fragment_size;
using tile::Side;

// Sums the values of each `Lanes` neighbouring lanes, and gives all of them the result.
template <int Lanes>
CK_DEVICE float sum_of_neighbours(float value) {
  for (int mask = 1; mask < Lanes; mask *= 2) value += tile::shuffle_xor(value, mask);
  return value;
}

// An operand of products. Anything else with these four members is one too.
template <class ElementType, int Rows, int Columns, Side Place>
struct RegisterTile {
  using Element = ElementType;
  static constexpr int rows = Rows;
  static constexpr int columns = Columns;

  template <Side Wanted>
  [[nodiscard]] CK_DEVICE tile::Operand fragment(int down, int across) const {
    static_assert(Wanted == Place);
    return fragments[down][across];
  }

  tile::Operand fragments[Rows / fragment_size][Columns / fragment_size];
};

// fp32 sums, which start as zeros. A lane has values in `rows_per_lane` rows, and numbers those by slot.
template <int Rows, int Columns>
struct Accumulator {
  static constexpr int height = Rows / fragment_size;
  static constexpr int width = Columns / fragment_size;
  static constexpr int rows_per_lane = height * tile::rows_per_fragment;
  static constexpr int values_per_fragment = std::tuple_size_v<tile::Sums>;

  CK_DEVICE static int row(int slot) {
    return (slot / tile::rows_per_fragment * fragment_size) + tile::lane_row(slot % tile::rows_per_fragment);
  }

  // Calls f(slot, column, value, the values of `others` in the same place) for each value of this lane.
  template <class Function, class... Others>
  CK_DEVICE void for_each(Function f, Others&... others) {
    static_for<width, height>([&](int across, int down) {
      static_for<values_per_fragment>([&](int value) {
        f((down * tile::rows_per_fragment) + tile::row_slot(value),
          (across * fragment_size) + tile::lane_column(value), fragments[down][across][value],
          others.fragments[down][across][value]...);
      });
    });
  }

  CK_DEVICE void scale(float factor) {
    for_each([&](int /*slot*/, int /*column*/, float& value) { value *= factor; });
  }

  template <class Element>
  [[nodiscard]] CK_DEVICE auto rounded() const {
    RegisterTile<Element, Rows, Columns, Side::left> result;
    static_for<height, width>([&](int down, int across) {
      const tile::Sums& sums = fragments[down][across];
      static_for<values_per_fragment / 2>([&](int pair) {
        result.fragments[down][across][pair] = tile::pack<Element>(sums[2 * pair], sums[(2 * pair) + 1]);
      });
    });
    return result;
  }

  tile::Sums fragments[height][width]{};
};

// sums += left * transpose(right). It calls meanwhile(step) for each 16 columns of the operands, while
// those are on their way into registers.
template <int Rows, int Columns, class Left, class Right, class Meanwhile>
CK_DEVICE void multiply(Accumulator<Rows, Columns>& sums, const Left& left, const Right& right,
                        Meanwhile meanwhile) {
  static_assert(Left::rows == Rows && Right::rows == Columns && Left::columns == Right::columns);
  constexpr int height = Rows / fragment_size;
  constexpr int width = Columns / fragment_size;
  static_for<Left::columns / fragment_size>([&](int step) {
    tile::Operand lefts[height];
    tile::Operand rights[width];
    static_for<height>([&](int down) { lefts[down] = left.template fragment<Side::left>(down, step); });
    static_for<width>([&](int down) { rights[down] = right.template fragment<Side::right>(down, step); });
    meanwhile(step);
    static_for<width, height>([&](int across, int down) {
      tile::multiply_fragments<typename Left::Element>(sums.fragments[down][across], lefts[down],
                                                       rights[across]);
    });
  });
}

template <class Sums, class Left, class Right>
CK_DEVICE void multiply(Sums& sums, const Left& left, const Right& right) {
  multiply(sums, left, right, [](int /*step*/) {});
}

// left * transpose(right)
template <class Left, class Right>
CK_DEVICE auto product(const Left& left, const Right& right) {
  Accumulator<Left::rows, Right::rows> sums;
  multiply(sums, left, right);
  return sums;
}

// A left operand of many products: a copy in registers, or `source` itself, to be read anew each time.
template <bool InRegisters, class Source>
CK_DEVICE auto hold(const Source& source) {
  if constexpr (InRegisters) {
    RegisterTile<typename Source::Element, Source::rows, Source::columns, Side::left> copy;
    static_for<Source::rows / fragment_size, Source::columns / fragment_size>([&](int down, int across) {
      copy.fragments[down][across] = source.template fragment<Side::left>(down, across);
    });
    return copy;
  } else {
    return source;
  }
}

}  // namespace ck::wave
