// How a factor gets to shared memory, at any alignment.
#pragma once

#include <algorithm>

#include "kernels/hopper/gemm_thin_arguments.hpp"
#include "tile/arch/sm80.cuh"
#include "tile/arch/sm90_pieces.cuh"
#include "tile/fragment.hpp"

namespace ck::hopper::thin_gemm {

// A box in shared memory. Shifted lines have a pitch with the same remainder as their stride. So each lies as
// far past the start of a chunk as it did, and their elements still form a plain matrix.
struct Lines {
  uint32_t start;
  uint32_t pitch;
  bool are_rows;
  bool are_shifted;
};

// A thread copies the same pieces of every few lines. Zeros follow the last step, up to a whole slice.
template <class Element, int SliceDepth, bool IsStreamed>
class LineLoader {
 public:
  CK_DEVICE LineLoader(const Box& box, const Source& source, Range rows, int first_depth)
      : box_(box),
        rows_(rows.size()),
        rows_left_(size < word_bytes ? source.rows - rows.begin : rows_),
        stride_(box.lines_are_rows ? source.row_step : source.depth_step) {
    const std::byte* corner =
        source.data + (int64_t{rows.begin} * source.row_step) + (int64_t{first_depth} * source.depth_step);
    const auto low_bits = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(corner));
    const int piece = tile::thread_index() - (first_line() << box.lanes_log2);
    start_ = tile::shared_base() + box.offset + shift_of(low_bits);
    place_ = (piece * (copies_words() ? word_bytes : chunk_bytes)) -
             shift_of(low_bits + (first_line() * static_cast<uint32_t>(stride_)));
    from_ = corner + place_;
  }

  [[nodiscard]] CK_DEVICE Lines lines() const {
    return {start_, pitch(), box_.lines_are_rows || are_turned(), are_shifted()};
  }

  // Starts on the next step, which has `depth` of the `depth_left`.
  CK_DEVICE void load(uint32_t stage_offset, int depth, int depth_left) {
    const int padded_depth = (depth + SliceDepth - 1) & -SliceDepth;
    const int lines = box_.lines_are_rows ? rows_ : padded_depth;
    const int full_lines = box_.lines_are_rows ? rows_ : depth;
    const int length = (box_.lines_are_rows ? padded_depth : rows_) * size;
    // A shifted chunk may reach into the next step or tile.
    const int full_length = std::min(box_.lines_are_rows ? depth_left : rows_left_, length) * size;
    const int places_on = (copies_words() ? word_bytes : chunk_bytes) << box_.lanes_log2;
    const uint32_t line_step = are_turned() ? word_bytes : pitch();
    const uint32_t byte_step = are_turned() ? pitch() / word_bytes : 1;
#pragma unroll 1
    for (int place = place_; place < length; place += places_on) {
      const Pieces pieces{from_ + (place - place_),
                          start_ + stage_offset + (place * byte_step),
                          line_step,
                          full_length - place,
                          lines,
                          full_lines};
      if (copies_words()) {
        copy<word_bytes>(pieces);
      } else {
        copy<chunk_bytes>(pieces);
      }
    }
    from_ += int64_t{depth} * (box_.lines_are_rows ? size : stride_);
  }

 private:
  static constexpr int size = sizeof(Element);
  static constexpr int lines_together = 4;

  // At one place in all lines.
  struct Pieces {
    const std::byte* from;  // these two of line 0
    uint32_t to;
    uint32_t line_step;
    int bytes;  // that exist from there on
    int lines;
    int full_lines;  // the others get zeros
  };

  [[nodiscard]] CK_DEVICE bool are_shifted() const {
    return size < word_bytes && box_.copy == Copy::shifted_chunks;
  }
  [[nodiscard]] CK_DEVICE bool are_turned() const {
    return size == word_bytes && box_.copy == Copy::turned_words;
  }
  [[nodiscard]] CK_DEVICE bool copies_words() const { return box_.copy == Copy::words || are_turned(); }
  [[nodiscard]] CK_DEVICE int shift_of(uint32_t bytes) const {
    return are_shifted() ? bytes % chunk_bytes : 0;
  }
  [[nodiscard]] CK_DEVICE uint32_t pitch() const { return box_.pitch + shift_of(stride_); }
  [[nodiscard]] CK_DEVICE int first_line() const { return tile::thread_index() >> box_.lanes_log2; }

  template <int Piece>
  CK_DEVICE void copy(const Pieces& pieces) const {
    int line = first_line();
    const auto from = [&] { return pieces.from + (int64_t{line} * stride_); };
    const auto to = [&] { return pieces.to + (line * pieces.line_step); };
    // Else the compiler would spend registers on multiples of the strides.
    const auto next_line = [&] { line = static_cast<int>(tile::opaque(line + box_.pass_lines)); };
    if (Piece > size && pieces.bytes > 0 && pieces.bytes < Piece) [[unlikely]] {
#pragma unroll 1
      for (; line < pieces.lines; next_line())
        tile::start_partial_piece<Piece>(to(), from(), line < pieces.full_lines ? pieces.bytes : 0);
      return;
    }
    const int full_lines = pieces.bytes > 0 ? pieces.full_lines : 0;
#pragma unroll 1
    while (line < pieces.lines) {
      static_for<lines_together>([&](int /*in_turn*/) {
        if (line < pieces.lines) tile::start_piece<Piece, IsStreamed>(to(), from(), line < full_lines);
        next_line();
      });
    }
  }

  const Box& box_;
  int rows_;
  int rows_left_;  // that may be read
  int stride_;
  uint32_t start_;
  int place_;              // of this thread's first piece, from the start of its line
  const std::byte* from_;  // that far into the next step's line 0
};

}  // namespace ck::hopper::thin_gemm
