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

  // Where this thread's first chunk lies.
  CK_DEVICE static int own_span() { return thread() / lanes_per_span; }
  CK_DEVICE static int own_row() { return own_span() % Tile::rows; }
  CK_DEVICE static int own_column() {
    return (own_span() / Tile::rows * span_size) + (thread() % lanes_per_span * Matrix::chunk_size);
  }

  CK_DEVICE ChunkPlace(const Tile& shared, int pass)
      : exists(spans % spans_per_pass == 0 || (pass * spans_per_pass) + own_span() < spans),
        row(pass * spans_per_pass % Tile::rows),
        column(pass * spans_per_pass / Tile::rows * span_size),
        address(shared.locator(row / fragment_size, column / fragment_size)(own_row(), own_column())) {}

  bool exists;  // the same in the whole wave
  int row;      // counted from this thread's first chunk
  int column;
  uint32_t address;

 private:
  // The remainder only tells the compiler the range.
  CK_DEVICE static int thread() {
    return static_cast<int>(static_cast<unsigned>(tile::thread_index()) % Threads);
  }
};

// Calls f(address, row, column) for each chunk that this thread moves.
template <int Threads, class Tile, class Function>
CK_DEVICE void for_own_chunks(const Tile& shared, Function f) {
  using Place = ChunkPlace<Threads, Tile>;
  CK_ROLLED
  for (int pass = 0; pass < Place::passes; ++pass) {
    const Place place(shared, pass);
    if (place.exists) f(place.address, Place::own_row() + place.row, Place::own_column() + place.column);
  }
}

// The load of a tile from the corner of a matrix, padded with zeros. It runs from start() until finish()
// and await_loads(), and in that time the tile is not to be used.
template <int Threads, class Tile>
class TileLoad {
 public:
  CK_DEVICE void start(const Tile& to, const Matrix& from) {
    is_under_way_ = from.is_chunked();
    if (!is_under_way_) {
      for_own_chunks<Threads>(to, [&](uint32_t address, int row, int column) {
        tile::store_chunk(address, from.gather(row, column));
      });
      return;
    }
    const Matrix own = Matrix{from.data, from.row_stride, 1, from.rows, from.columns}.from(
        Place::own_row(), Place::own_column());
    static_for<Place::passes>([&](int pass) {
      const Place place(to, pass);
      if (!place.exists) return;
      copies_[pass].start(place.address, own.at(place.row, place.column),
                          own.contains(place.row, place.column));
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
  for_own_chunks<Threads>(
      from, [&](uint32_t address, int row, int column) { to.write(row, column, tile::load_chunk(address)); });
}

// The next two are for rows that lie anywhere: row_of(row) is a matrix that starts with that row.
template <int Threads, class Tile, class RowOf>
CK_DEVICE void load_rows(const Tile& to, RowOf row_of) {
  for_own_chunks<Threads>(to, [&](uint32_t address, int row, int column) {
    const Matrix from = row_of(row);
    if (from.is_chunked()) {
      tile::ChunkCopy copy;
      copy.start(address, from.at(0, column), from.contains(0, column));
      copy.finish(address);
    } else {
      tile::store_chunk(address, from.gather(0, column));
    }
  });
}

template <int Threads, class Tile, class RowOf>
CK_DEVICE void store_rows(RowOf row_of, const Tile& from) {
  for_own_chunks<Threads>(from, [&](uint32_t address, int row, int column) {
    row_of(row).write(0, column, tile::load_chunk(address));
  });
}

}  // namespace ck::wave
