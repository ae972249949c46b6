// A long operand of 16-bit elements on its way from global memory, through a ring of shared tiles, into the
// registers of each wave.
#pragma once

#include "tile/wave/stream_loads.hpp"

namespace ck::wave {

// A block takes `rows` rows of an operand, `depth` columns in each step, and each wave `wave_rows` of them.
struct StreamShape {
  Side side;
  int threads;
  int rows;
  int wave_rows;
  int depth;
};

// sums += left * transpose(right), for one slice of each. The matrix unit is a little faster where each
// product keeps an operand of the one before, so the rows go to and fro.
template <class Element, int Rows, int Columns>
CK_DEVICE void add_product(Accumulator<Rows, Columns>& sums,
                           const RegisterTile<Element, Rows, fragment_size, Side::left>& left,
                           const RegisterTile<Element, Columns, fragment_size, Side::right>& right) {
  constexpr int width = Columns / fragment_size;
  static_for<Rows / fragment_size, width>([&](int down, int turn) {
    const int across = down % 2 == 0 ? turn : width - 1 - turn;
    tile::multiply_fragments<Element>(sums.fragments[down][across], left.fragments[down][0],
                                      right.fragments[across][0]);
  });
}

// The operand is a matrix whose columns are summed over. `IsRowMajor` says which of its axes the tiles keep
// contiguous, and that should be the one that is contiguous in memory.
template <class Element, StreamShape Shape, bool IsRowMajor, template <int, class> class Load>
class OperandStream {
  using Tile = std::conditional_t<IsRowMajor, SharedTile<Element, Shape.rows, Shape.depth>,
                                  SharedTile<Element, Shape.depth, Shape.rows>>;

 public:
  // What a wave needs for one round of matrix instructions.
  using Slice = RegisterTile<Element, Shape.wave_rows, fragment_size, Shape.side>;
  static constexpr int slices = Shape.depth / fragment_size;

  // The ring starts at `offset` in shared memory.
  CK_DEVICE OperandStream(const Matrix& operand, int offset, int first_wave_row)
      : rest_(Load<Shape.threads, Tile>::own_view(IsRowMajor ? operand : operand.transposed())),
        ring_(offset),
        first_wave_row_(first_wave_row) {}

  // These two load the next step's tile into a stage of the ring. Past the operand's end, it is of no use.
  template <int Part, int Parts>
  CK_DEVICE void start(int stage) {
    load_.template start<Part, Parts>(ring_.stage(stage), rest_);
  }

  CK_DEVICE void finish(int stage) {
    load_.finish(ring_.stage(stage));
    constexpr int depth = Shape.depth;
    rest_ = IsRowMajor ? rest_.from(0, depth) : rest_.from(depth, 0);
  }

  [[nodiscard]] CK_DEVICE Slice read(int stage, int slice) const {
    Slice values;
    static_for<Slice::rows / fragment_size>([&](int down) {
      values.fragments[down][0] = own_rows(ring_.stage(stage)).template fragment<Shape.side>(down, slice);
    });
    return values;
  }

 private:
  [[nodiscard]] CK_DEVICE auto own_rows(const Tile& all) const {
    if constexpr (IsRowMajor) {
      return all.template rows_from<Slice::rows>(first_wave_row_);
    } else {
      return all.template columns_from<Slice::rows>(first_wave_row_).transposed();
    }
  }

  Load<Shape.threads, Tile> load_;
  Matrix rest_;
  Tile ring_;
  int first_wave_row_;
};

}  // namespace ck::wave
