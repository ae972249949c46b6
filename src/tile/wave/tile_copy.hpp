// Moves whole tiles between global and shared memory, with all `Threads` threads of a block.
#pragma once

#include "base/integer.hpp"
#include "tile/wave/global_matrix.hpp"
#include "tile/wave/shared_tile.hpp"

namespace ck::wave {

using Matrix = GlobalMatrix<uint16_t>;

// Which chunk a thread moves in each pass. Neighbouring lanes share a span of the swizzle; the spans are
// dealt down the rows first, and then across.
template <int Threads, class Tile>
struct ChunkPlace {
  static constexpr int lanes_per_span = Tile::span / sizeof(tile::Chunk);
  static constexpr int span_size = lanes_per_span * Matrix::chunk_size;
  static constexpr int spans_per_pass = Threads / lanes_per_span;
  static constexpr int spans = Tile::rows * Tile::columns / span_size;
  static constexpr int passes = ceil_div(spans, spans_per_pass);
  static_assert(spans_per_pass % fragment_size == 0 &&
                (spans_per_pass % Tile::rows == 0 || Tile::rows % spans_per_pass == 0));

  CK_DEVICE ChunkPlace(const Tile& shared, int pass) {
    const auto thread = static_cast<unsigned>(tile::thread_index()) % Threads;
    const auto own_span = static_cast<int>(thread / lanes_per_span);
    const int own_row = own_span % Tile::rows;
    const int own_column =
        (own_span / Tile::rows * span_size) + static_cast<int>(thread % lanes_per_span * Matrix::chunk_size);
    const int first_span = pass * spans_per_pass;
    const int first_row = first_span % Tile::rows;
    const int first_column = first_span / Tile::rows * span_size;
    exists = spans % spans_per_pass == 0 || first_span + own_span < spans;
    row = first_row + own_row;
    column = first_column + own_column;
    address = shared.locator(first_row / fragment_size, first_column / fragment_size)(own_row, own_column);
  }

  bool exists;  // the same in the whole wave
  int row;
  int column;
  uint32_t address;
};

// The load of a tile from the corner of a matrix, padded with zeros. It runs from start() until finish()
// and await_loads(), and in that time the tile is not to be used.
template <int Threads, class Tile>
class TileLoad {
 public:
  CK_DEVICE void start(const Tile& to, const Matrix& from) {
    is_under_way_ = from.is_chunked();
    if (!is_under_way_) {
      CK_ROLLED
      for (int pass = 0; pass < Place::passes; ++pass) {
        const Place place(to, pass);
        if (place.exists) tile::store_chunk(place.address, from.gather(place.row, place.column));
      }
      return;
    }
    static_for<Place::passes>([&](int pass) {
      const Place place(to, pass);
      if (!place.exists) return;
      copies_[pass].start(place.address, from.at(place.row, 0) + place.column,
                          from.contains(place.row, place.column));
    });
  }

  CK_DEVICE void finish(const Tile& to) const {
    if (!is_under_way_) return;
    static_for<Place::passes>([&](int pass) {
      const Place place(to, pass);
      if (place.exists) copies_[pass].finish(place.address);
    });
  }

 private:
  using Place = ChunkPlace<Threads, Tile>;

  bool is_under_way_ = false;
  tile::ChunkCopy copies_[Place::passes];
};

// After this barrier, every thread sees every finished load.
CK_DEVICE void await_loads() {
  tile::await_copies();
  tile::sync_block();
}

// A load with nothing to do meanwhile. It still needs await_loads().
template <int Threads, class Tile>
CK_DEVICE void load_tile(const Tile& to, const Matrix& from) {
  TileLoad<Threads, Tile> load;
  load.start(to, from);
  load.finish(to);
}

// Stores as much of a tile as fits, at the corner of a matrix.
template <int Threads, class Tile>
CK_DEVICE void store_tile(const Matrix& to, const Tile& from) {
  using Place = ChunkPlace<Threads, Tile>;
  CK_ROLLED
  for (int pass = 0; pass < Place::passes; ++pass) {
    const Place place(from, pass);
    if (place.exists) to.write(place.row, place.column, tile::load_chunk(place.address));
  }
}

}  // namespace ck::wave
