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
    if (usual == Sharing::none) return {place.row, place.column, Sharing::none};
    if (!is_turned) return place;
    const Sharing other = place.sharing == Sharing::a ? Sharing::b : Sharing::a;
    return {place.column, place.row, place.sharing == Sharing::none ? Sharing::none : other};
  }
};

// What each block starts with, where all products are alike. The host looks that up, since the first loads
// would wait for the divisions.
class FirstTiles {
 public:
  static constexpr int most_blocks = 144;

  // The row and column, past the end, of a block that only keeps in step with its pair.
  static constexpr int idle = UINT8_MAX;

  struct alignas(4) Tile {
    uint8_t row;
    uint8_t column;
    uint8_t layer;  // counts the splits of all products
    uint8_t sharing;

    [[nodiscard]] CK_HOST_DEVICE constexpr TileSnake::Place place() const {
      return {row, column, static_cast<Sharing>(sharing)};
    }
  };

  FirstTiles() = default;
  constexpr FirstTiles(TileSnake snake, Sharing usual, int blocks) {
    const uint32_t blocks_per_layer = usual == Sharing::none ? snake.size() : round_up(snake.size(), 2);
    for (int block = 0; block < blocks; ++block) {
      const uint32_t tile = block % blocks_per_layer;
      TileSnake::Place place{idle, idle, Sharing::none};
      if (tile < snake.size()) place = snake.place_of(tile, usual);
      tiles_[block] = {static_cast<uint8_t>(place.row), static_cast<uint8_t>(place.column),
                       static_cast<uint8_t>(block / blocks_per_layer), static_cast<uint8_t>(place.sharing)};
    }
  }

  CK_HOST_DEVICE constexpr Tile operator[](uint32_t block) const { return tiles_[block]; }

 private:
  Tile tiles_[most_blocks]{};
};

}  // namespace ck::hopper
