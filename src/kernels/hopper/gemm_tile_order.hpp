// The order of one product's tiles. A ticket stands for as many consecutive ones as a cluster has blocks.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/integer.hpp"

namespace ck::hopper {

// The operand that both blocks of a pair need, and load only once.
enum class Sharing : int { none, a, b };

// Tiles go through bands of rows, so that those in progress share their operands in the L2 cache. In a band
// they go down one column and up the next. So tiles 2i and 2i + 1 are always neighbours, whatever the number
// of rows: mostly in a column, where they share B, and at a turn in a row, where they share A.
struct TileSnake {
  struct Place {
    int row;
    int column;
    Sharing sharing;  // with the other tile of its pair
  };

  static constexpr uint32_t tallest_band = 16;

  uint32_t down;
  uint32_t across;

  [[nodiscard]] CK_HOST_DEVICE constexpr uint32_t size() const { return down * across; }

  [[nodiscard]] CK_HOST_DEVICE constexpr Place place_of(uint32_t tile) const {
    // A last band of a few rows would read all of B for little work, so it joins the one before it.
    const uint32_t last_band = std::max((down + (tallest_band / 2)) / tallest_band, 1U) - 1;
    const uint32_t band = last_band == 0 ? 0 : std::min(tile / (across * tallest_band), last_band);
    const uint32_t first_row = band * tallest_band;
    const uint32_t height = band == last_band ? down - first_row : tallest_band;
    const uint32_t in_band = tile - (first_row * across);
    const uint32_t column = in_band / height;
    const uint32_t in_column = in_band % height;
    const bool turns = in_column == (tile % 2 == 0 ? height - 1 : 0);
    const Sharing sharing = turns ? Sharing::a : Sharing::b;
    return {static_cast<int>(first_row + (column % 2 == 0 ? in_column : height - 1 - in_column)),
            static_cast<int>(column), (tile | 1) < size() ? sharing : Sharing::none};
  }

  // The same order with rows and columns exchanged, if pairs are mostly to share A.
  [[nodiscard]] CK_HOST_DEVICE constexpr Place place_of(uint32_t tile, Sharing usual) const {
    const bool is_turned = usual == Sharing::a;
    const Place place = (is_turned ? TileSnake{across, down} : *this).place_of(tile);
    if (!is_turned) return place;
    const Sharing other = place.sharing == Sharing::a ? Sharing::b : Sharing::a;
    return {place.column, place.row, place.sharing == Sharing::none ? Sharing::none : other};
  }
};

// The order of at most 256 tiles that all run at once, each alone. It finds a place without dividing, since
// the first load waits for that.
class SoleRound {
 public:
  static constexpr int most_tiles = 256;

  SoleRound() = default;
  constexpr explicit SoleRound(int down) : down_(down), reciprocal_(((1 << 16) / down) + 1) {}

  [[nodiscard]] CK_HOST_DEVICE constexpr bool applies() const { return down_ > 0; }

  [[nodiscard]] CK_HOST_DEVICE constexpr TileSnake::Place place_of(int tile) const {
    const int column = (tile * reciprocal_) >> 16;
    return {tile - (column * down_), column, Sharing::none};
  }

 private:
  int down_ = 0;
  int reciprocal_ = 0;  // in units of 2^-16, rounded up
};

}  // namespace ck::hopper
