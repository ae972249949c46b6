// The order of one product's tiles. A ticket stands for one, or for those of a team of blocks.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/fast_divisor.hpp"
#include "base/integer.hpp"

namespace ck::hopper {

// The operand that both blocks of a pair need, and load only once. Larger teams have a rectangle of tiles,
// whose rows share A and whose columns share B.
enum class Sharing : int { none, a, b, rectangle };

// Its blocks go down one column after the other.
struct Rectangle {
  FastDivisor down;
  FastDivisor across;
};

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

  [[nodiscard]] CK_HOST_DEVICE constexpr TileSnake in(const Rectangle& team) const {
    return {static_cast<uint32_t>(team.down.parts_of(static_cast<int>(down))),
            static_cast<uint32_t>(team.across.parts_of(static_cast<int>(across)))};
  }

  // The same order of rectangles, which may reach past the last row or column.
  [[nodiscard]] CK_HOST_DEVICE constexpr Place place_of(uint32_t rectangle, int rank,
                                                        const Rectangle& team) const {
    const Place corner = in(team).place_of(rectangle);
    return {(corner.row * team.down.value()) + team.down.remainder(rank),
            (corner.column * team.across.value()) + team.down.quotient(rank), Sharing::rectangle};
  }

  [[nodiscard]] CK_HOST_DEVICE constexpr uint32_t tickets(Sharing usual, const Rectangle& team) const {
    if (usual == Sharing::rectangle) return in(team).size();
    return usual == Sharing::none ? size() : ceil_div(size(), 2);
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
  // A cluster has a team for each of its `sharers` splits.
  constexpr FirstTiles(TileSnake snake, Sharing usual, const Rectangle& team, int team_size, int sharers,
                       int blocks) {
    const uint32_t tickets = snake.tickets(usual, team);
    const auto place_of = [&](uint32_t ticket, int rank) {
      if (usual == Sharing::rectangle) return snake.place_of(ticket, rank, team);
      const uint32_t tile = (ticket * team_size) + rank;
      return tile < snake.size() ? snake.place_of(tile, usual) : TileSnake::Place{idle, idle, Sharing::none};
    };
    for (int first = 0, cluster = 0; first < blocks; first += sharers * team_size, ++cluster) {
      for (int rank = 0; rank < team_size; ++rank) {
        const TileSnake::Place place = place_of(cluster % tickets, rank);
        for (int sharer = 0; sharer < sharers; ++sharer) {
          tiles_[first + (sharer * team_size) + rank] = {
              static_cast<uint8_t>(place.row), static_cast<uint8_t>(place.column),
              static_cast<uint8_t>((cluster / tickets * sharers) + sharer),
              static_cast<uint8_t>(place.sharing)};
        }
      }
    }
  }

  CK_HOST_DEVICE constexpr Tile operator[](uint32_t block) const { return tiles_[block]; }

 private:
  Tile tiles_[most_blocks]{};
};

}  // namespace ck::hopper
