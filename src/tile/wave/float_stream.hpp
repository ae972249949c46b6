// OperandStream for fp32, with any strides and any alignment. Tiles pass through registers and are turned
// column-major on the way, so one loop serves every layout.
#pragma once

#include "tile/wave/float_product.hpp"
#include "tile/wave/operand_stream.hpp"

namespace ck::wave {

template <StreamShape Shape>
class FloatStream {
  using Floats = GlobalMatrix<float>;
  static constexpr int rows = Shape.rows;
  static constexpr int depth = Shape.depth;
  static constexpr int threads = Shape.threads;
  static constexpr int chunk_size = Floats::chunk_size;
  static constexpr int chunks = rows * depth / chunk_size;
  static constexpr int passes = ceil_div(chunks, threads);
  // A pass takes whole lines: rows of a row-major operand, and else columns.
  static constexpr int rows_per_pass = threads * chunk_size / depth;
  static constexpr int columns_per_pass = threads * chunk_size / rows;
  static_assert(chunks % threads == 0 || (passes == 1 && chunks % tile::warp_size == 0));

  // The chunks of a row go to different banks, since each group of four columns is shifted by this much.
  static constexpr int banks = 32;
  static constexpr int shift = banks * chunk_size / depth;

 public:
  using Slice = FloatSlice<Shape.wave_rows, Shape.side>;
  static constexpr int slices = depth / FloatFragment::depth;
  static constexpr int stage_bytes = ((rows * depth) + banks) * sizeof(float);

  CK_DEVICE FloatStream(const Floats& operand, int offset, int first_wave_row)
      : is_row_major_(operand.column_stride == 1), ring_(offset), first_wave_row_(first_wave_row) {
    const Floats stored = is_row_major_ ? operand : operand.transposed();
    is_chunked_ = stored.is_chunked();
    const int first = static_cast<int>(static_cast<unsigned>(tile::thread_index()) % threads) * chunk_size;
    const int line = is_row_major_ ? first / depth : first / rows;
    const int place = is_row_major_ ? first % depth : first % rows;
    rest_ = stored.from(line, place);
    own_offset_ = is_row_major_ ? offset_of(line, place) : offset_of(place, line);
  }

  template <int Part, int Parts>
  CK_DEVICE void start(int /*stage*/) {
    if (Part != 0 || !has_chunks()) return;
    const int lines_per_pass = is_row_major_ ? rows_per_pass : columns_per_pass;
    const auto load_whole_chunks = [&](auto load) {
      static_for<passes>([&](int pass) {
        const int line = pass * lines_per_pass;
        chunks_[pass] = rest_.contains(line, 0) ? load(rest_.at(line, 0)) : tile::Chunk{};
      });
    };
    if (is_chunked_) {
      load_whole_chunks([](const float* first) { return tile::load_global<tile::Chunk>(first); });
    } else if (rest_.column_stride == 1 && (rest_.columns >= chunk_size || rest_.columns <= 0)) {
      load_whole_chunks([](const float* first) {
        tile::Chunk chunk;
        static_for<chunk_size>([&](int i) { chunk.words[i] = tile::load_global<uint32_t>(first + i); });
        return chunk;
      });
    } else {
      static_for<passes>([&](int pass) { chunks_[pass] = rest_.from(pass * lines_per_pass).gather(0, 0); });
    }
  }

  CK_DEVICE void finish(int stage) {
    rest_ = rest_.from(is_row_major_ ? 0 : depth, is_row_major_ ? depth : 0);
    if (!has_chunks()) return;
    const uint32_t own = address_of(stage) + own_offset_;
    if (is_row_major_) {
      static_for<passes, chunk_size>([&](int pass, int i) {
        tile::store_shared(own + offset_of(pass * rows_per_pass, i), chunks_[pass].words[i]);
      });
    } else {
      static_for<passes>(
          [&](int pass) { tile::store_shared(own + offset_of(0, pass * columns_per_pass), chunks_[pass]); });
    }
  }

  [[nodiscard]] CK_DEVICE Slice read(int stage, int slice) const {
    const uint32_t own = address_of(stage) + offset_of(first_wave_row_, FloatFragment::operand_column());
    Slice values;
    static_for<Slice::rows_per_lane>([&](int index) {
      const auto neighbours = tile::load_shared<tile::Vector<float, Slice::height>>(
          own + offset_of(Slice::row(index), slice * FloatFragment::depth));
      static_for<Slice::height>([&](int down) { values.fragments[down][index] = neighbours[down]; });
    });
    return values;
  }

 private:
  CK_DEVICE static bool has_chunks() {
    return chunks >= threads || tile::warp_index() < chunks / tile::warp_size;
  }

  [[nodiscard]] CK_DEVICE uint32_t address_of(int stage) const {
    return tile::shared_base() + ring_ + (stage * stage_bytes);
  }

  CK_DEVICE static int offset_of(int row, int column) {
    return ((column * rows) + (column / chunk_size * shift) + row) * static_cast<int>(sizeof(float));
  }

  bool is_row_major_;
  bool is_chunked_ = false;
  Floats rest_{};       // as memory holds it, from this thread's next chunk on
  int own_offset_ = 0;  // of that chunk in a stage
  int ring_;
  int first_wave_row_;
  tile::Chunk chunks_[passes]{};
};

}  // namespace ck::wave
