// Moves rows of any length and alignment between global memory and panels, with all threads of a block.
#pragma once

#include "kernels/hopper/lean_arguments.hpp"
#include "kernels/portable/fmha_block.hpp"
#include "tile/arch/sm90_chunks.cuh"
#include "tile/arch/sm90_global.cuh"

namespace ck::hopper::lean {

using portable::SequenceView;
using portable::TileRows;

CK_DEVICE SequenceView sequence_at(const Arguments& args, int batch) {
  return args.features.packed_q.starts.data == nullptr ? SequenceView(args, batch, args.whole)
                                                       : SequenceView::in_either_mode(args, batch);
}

// The rows of a group of heads, from the `first` on.
CK_DEVICE TileRows group_rows(const Arguments& args, int key_head, int first) {
  return {first, key_head * args.split.heads_per_tile.value(), args.split.heads_per_tile};
}

CK_DEVICE int group_row_count(const SequenceView& sequence) {
  return sequence.queries() * sequence.args.split.heads_per_tile.value();
}

CK_DEVICE uint32_t address_in(const Panel& panel, int row, int column) {
  return tile::shared_base() + panel.offset + (row * panel.pitch) + (2 * column);
}

CK_DEVICE uint32_t chunk_around(uint32_t address) { return address / chunk_bytes * chunk_bytes; }

// The rows of a tensor that a panel holds: of one head of keys, or of a group of heads of queries.
struct KeyRows {
  CK_DEVICE KeyRows(const SequenceView& sequence, const fmha::HeadTensor& tensor, int head, fmha::Range keys)
      : start(sequence.keys_of(tensor, head, 0).at(keys.begin, 0)),
        stride(tensor.position_stride),
        count(keys.size()) {}

  [[nodiscard]] CK_DEVICE uint16_t* at(int row) const {
    return start + (static_cast<uint32_t>(row) * stride);
  }

  [[nodiscard]] CK_DEVICE KeyRows part(int first, int length) const {
    KeyRows some = *this;
    some.start = at(first);
    some.count = length;
    return some;
  }

  uint16_t* start;
  int64_t stride;
  int count;
};

struct QueryRows {
  CK_DEVICE QueryRows(const SequenceView& sequence, const fmha::HeadTensor& whole, const TileRows& some,
                      int length)
      : tensor(whole),
        start(sequence.queries_of(whole, some.first_head, 0).data),
        rows{some.first, 0, some.heads},
        count(length) {}

  [[nodiscard]] CK_DEVICE uint16_t* at(int row) const {
    return start + (static_cast<uint32_t>(rows.position(row)) * tensor.position_stride) +
           (static_cast<uint32_t>(rows.head(row)) * tensor.head_stride);
  }

  const fmha::HeadTensor& tensor;
  uint16_t* start;
  TileRows rows;
  int count;
};

// Exact for counts of what a block holds, and much shorter than dividing ints.
CK_DEVICE int small_quotient(int dividend, int divisor) {
  return static_cast<int>((static_cast<float>(dividend) + 0.5F) / static_cast<float>(divisor));
}

// Calls f(row, column) for this thread's cells of a grid.
template <class Function>
CK_DEVICE void for_each_cell(int rows, int columns, Function f) {
  CK_ROLLED
  for (int index = tile::thread_index(); index < rows * columns; index += tile::block_threads()) {
    const int row = small_quotient(index, columns);
    f(row, index - (row * columns));
  }
}

// How many bytes a row starts past an aligned chunk.
CK_DEVICE int skew_of(const uint16_t* row) {
  return static_cast<int>(reinterpret_cast<uintptr_t>(row) % chunk_bytes);
}

// A thread's share of a panel: one chunk of some rows. The chunks of a row are all in one warp.
class OwnChunks {
 public:
  CK_DEVICE explicit OwnChunks(const Panel& panel) : OwnChunks(panel.width() / chunk_elements) {}
  CK_DEVICE explicit OwnChunks(int chunks) : chunks_(chunks), shift_(tile::ceil_log2(chunks)) {}

  [[nodiscard]] CK_DEVICE int lanes() const { return 1 << shift_; }  // of a row
  [[nodiscard]] CK_DEVICE int index() const { return tile::thread_index() & (lanes() - 1); }
  [[nodiscard]] CK_DEVICE bool exist() const { return index() < chunks_; }
  [[nodiscard]] CK_DEVICE int column() const { return std::min(index(), chunks_ - 1) * chunk_elements; }

  [[nodiscard]] CK_DEVICE int first_row() const { return tile::thread_index() >> shift_; }
  [[nodiscard]] CK_DEVICE int row_step() const { return tile::block_threads() >> shift_; }

  // With whole fragments of rows, all lanes of a warp make as many calls.
  template <class Function>
  CK_DEVICE void for_rows(int count, Function f) const {
    CK_ROLLED
    for (int row = first_row(); row < count; row += row_step()) f(row);
  }

 private:
  int chunks_;
  int shift_;
};

// A long cache passes through here, at four instructions a chunk. Calls start(address, source) for every
// `step`th row, and leaves `row` and `address` at the first that is past the end.
template <class Start>
CK_DEVICE void stream_rows(int& row, uint32_t& address, const uint16_t* source, int count, int step,
                           uint32_t address_step, int64_t stride, Start start) {
  constexpr int at_once = 4;
  const auto start_next = [&](int /*turn*/) {
    start(address, source);
    source += step * stride;
    address += address_step;
    row += step;
  };
  CK_ROLLED
  while (row + ((at_once - 1) * step) < count) static_for<at_once>(start_next);
  CK_ROLLED
  while (row < count) start_next(0);
}

template <class Rows>
CK_DEVICE void start_aligned_load(const Panel& to, int padded, const Rows& from, tile::CachePolicy policy) {
  const OwnChunks own(to);
  int row = own.first_row();
  uint32_t address = tile::kept_per_lane(address_in(to, row, own.column()));
  const uint32_t address_step = tile::kept_per_lane(own.row_step() * to.pitch);
  if (!own.exist()) return;
  const bool is_padding = own.column() >= to.columns;
  const int column = is_padding ? 0 : own.column();
  const auto start = [&](uint32_t room, const uint16_t* chunk) {
    tile::start_chunk_or_zeros(room, chunk, is_padding, policy);
  };
  if constexpr (std::is_same_v<Rows, KeyRows>) {
    stream_rows(row, address, from.at(row) + column, from.count, own.row_step(), address_step, from.stride,
                start);
  } else {
    CK_ROLLED
    for (; row < from.count; row += own.row_step(), address += address_step)
      start(address, from.at(row) + column);
  }
  CK_ROLLED
  for (; row < padded; row += own.row_step(), address += address_step) tile::store_chunk(address, {});
}

// straighten() needs a chunk more than the panel's width, with zeros behind the row. Skews can be kept in a
// panel whose rows have the same ones.
enum class Skews : uint8_t { straightened, kept };

// Each row arrives as the aligned chunks that hold it.
template <Skews Are, class Rows>
CK_DEVICE void start_skewed_load(const Panel& to, int padded, const Rows& from, tile::CachePolicy policy) {
  constexpr bool are_keys = std::is_same_v<Rows, KeyRows>;
  const int chunks = Are == Skews::straightened ? (to.width() / chunk_elements) + 1
                                                : ceil_div((2 * to.columns) + most_skew, int{chunk_bytes});
  // Keys that are a multiple of eight apart have the same skew, so a thread works out one chunk for all
  // those.
  const int groups = tile::block_threads() >> tile::ceil_log2(chunk_elements * chunks);
  const int step = are_keys ? chunk_elements * std::max(groups, 1) : padded;
  const uint32_t corner = tile::kept_per_lane(address_in(to, 0, 0));
  const uint32_t address_step = tile::kept_per_lane(step * to.pitch);
  for_each_cell(step, chunks, [&](int row, int chunk) {
    const int column = chunk * chunk_elements;
    const uint16_t* const first = from.at(row);
    const int bytes = std::min(std::max(skew_of(first) + (2 * (to.columns - column)), 0), int{chunk_bytes});
    const uint16_t* const source = first + column - (skew_of(first) / 2);
    if (Are == Skews::kept && bytes == 0) return;
    uint32_t address = chunk_around(corner + (row * to.pitch) + (2 * column));
    if constexpr (are_keys) {
      stream_rows(
          row, address, source, bytes > 0 ? from.count : 0, step, address_step, from.stride,
          [&](uint32_t room, const uint16_t* next) { tile::start_partial_chunk(room, next, bytes, policy); });
      CK_ROLLED
      for (; row < padded; row += step, address += address_step) tile::store_chunk(address, {});
    } else {
      tile::start_partial_chunk(address, source, row < from.count ? bytes : 0, policy);
    }
  });
}

// for_each_input(f) calls f(panel, its padded count of rows, their source).
template <class ForEachInput>
CK_DEVICE void start_loads(bool are_aligned, tile::CachePolicy policy, ForEachInput for_each_input) {
  if (are_aligned) {
    for_each_input([&](const auto&... input) { start_aligned_load(input..., policy); });
  } else {
    for_each_input([&](const auto&... input) { start_skewed_load<Skews::straightened>(input..., policy); });
  }
}

// Moves each row to the start of its room.
template <class Rows>
CK_DEVICE void straighten(const Panel& panel, const Rows& from) {
  const OwnChunks own(panel);
  own.for_rows(round_up(from.count, tile::fragment_size), [&](int row) {
    const int skew = skew_of(from.at(row));
    const uint32_t address = address_in(panel, row, own.column());
    auto words = std::bit_cast<std::array<uint32_t, 8>>(
        std::array{tile::load_chunk(address), tile::load_chunk(address + chunk_bytes)});
    static_for<6>([&](int i) { words[i] = (skew & 8) != 0 ? words[i + 2] : words[i]; });
    static_for<5>([&](int i) { words[i] = (skew & 4) != 0 ? words[i + 1] : words[i]; });
    tile::Chunk chunk;
    static_for<4>(
        [&](int i) { chunk.words[i] = tile::word_from_bit(words[i], words[i + 1], 8 * (skew & 2)); });
    tile::sync_warp();
    if (own.exist()) tile::store_chunk(address, chunk);
  });
}

template <class Rows>
CK_DEVICE void store(const Rows& to, const Panel& from, bool is_aligned) {
  const OwnChunks own(from);
  if (is_aligned) {
    if (own.index() * chunk_elements >= from.columns) return;
    own.for_rows(to.count, [&](int row) {
      tile::store_global(to.at(row) + own.column(), tile::load_chunk(address_in(from, row, own.column())));
    });
    return;
  }
  own.for_rows(to.count, [&](int row) {
    const auto column = [&](int turn) { return own.index() + (turn * own.lanes()); };
    std::array<uint16_t, chunk_elements> elements;
    static_for<chunk_elements>([&](int turn) {
      elements[turn] =
          tile::load_shared<uint16_t>(address_in(from, row, std::min(column(turn), from.columns)));
    });
    static_for<chunk_elements>([&](int turn) {
      tile::store_element_if(column(turn) < from.columns, to.at(row) + column(turn), elements[turn]);
    });
  });
}

}  // namespace ck::hopper::lean
