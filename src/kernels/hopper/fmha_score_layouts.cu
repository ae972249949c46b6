// Between the caller's tensors of scores and the order in which lanes hold them.
#include "kernels/hopper/entries.hpp"
#include "kernels/hopper/fmha_arguments.hpp"
#include "kernels/hopper/fmha_instances.hpp"
#include "tile/arch/sm90_sync.cuh"
#include "tile/warp_group/register_tile.cuh"

namespace ck::hopper {
namespace {

// Calls f(i0, i1, i2, i3) for every index of the box, in a grid of any size. `Threads` take each together.
template <int Threads = 1, class Function>
CK_DEVICE void for_each_index(const std::array<int64_t, 4>& lengths, Function f) {
  tile::await_previous_kernel();
  const int64_t count = lengths[0] * lengths[1] * lengths[2] * lengths[3];
  const int64_t takers = int64_t{gridDim.x} * streaming_block_size / Threads;
  for (int64_t flat = ((int64_t{blockIdx.x} * streaming_block_size) + threadIdx.x) / Threads; flat < count;
       flat += takers) {
    const int64_t row = flat / lengths[3];
    const int64_t head = row / lengths[2];
    f(static_cast<int>(head / lengths[1]), static_cast<int>(head % lengths[1]),
      static_cast<int>(row % lengths[2]), flat % lengths[3]);
  }
}

// A square of MASK in shared memory, with its neighbours in memory side by side.
class MaskSquare {
 public:
  static constexpr int side = PackedMask::columns_per_tile;

  // Of the first `rows` and `columns` from `first`, by the whole block.
  CK_DEVICE void load(const uint8_t* first, int64_t row_stride, int64_t column_stride, int rows,
                      int columns) {
    const bool is_transposed = row_stride == 1 && column_stride != 1;
    const auto [lines, length] = is_transposed ? int2{columns, rows} : int2{rows, columns};
    const auto [line_stride, stride] =
        is_transposed ? longlong2{column_stride, 1} : longlong2{row_stride, column_stride};
    if (threadIdx.x == 0) steps_ = is_transposed ? int2{1, pitch} : int2{pitch, 1};
    // Calls read(address, how many bytes of its line are left) for each of this thread's words.
    const auto copy = [&, lines = lines, length = length, line_stride = line_stride,
                       stride = stride](auto read) {
      constexpr int words_per_line = side / sizeof(uint32_t);
      constexpr int lines_per_pass = streaming_block_size / words_per_line;
      const auto start = static_cast<int>(threadIdx.x % words_per_line * sizeof(uint32_t));
      const auto first_line = static_cast<int>(threadIdx.x / words_per_line);
      uint32_t words[side / lines_per_pass];
      static_for<side / lines_per_pass>([&](int pass) {
        const int line = first_line + (pass * lines_per_pass);
        words[pass] =
            read(first + (line * line_stride) + (start * stride), line < lines ? length - start : 0);
      });
      static_for<side / lines_per_pass>([&](int pass) {
        *reinterpret_cast<uint32_t*>(&bytes_[((first_line + (pass * lines_per_pass)) * pitch) + start]) =
            words[pass];
      });
    };
    if (stride == 1 && (reinterpret_cast<uintptr_t>(first) | line_stride | length) % sizeof(uint32_t) == 0) {
      copy([](const uint8_t* from, int left) {
        return left > 0 ? *reinterpret_cast<const uint32_t*>(from) : 0;
      });
    } else {
      copy([stride = stride](const uint8_t* from, int left) {
        uint32_t word = 0;
        static_for<4>([&](int i) { word |= i < left ? uint32_t{from[i * stride]} << (8 * i) : 0; });
        return word;
      });
    }
  }

  [[nodiscard]] CK_DEVICE bool at(int row, int column) const {
    return bytes_[(row * steps_.x) + (column * steps_.y)] != 0;
  }

 private:
  static constexpr int pitch = side + 8;  // spreads the lines over the banks
  alignas(4) uint8_t bytes_[side * pitch];
  int2 steps_;
};

__global__ void __launch_bounds__(streaming_block_size)
    pack_mask(const __grid_constant__ PackMaskArguments args) {
  constexpr int side = MaskSquare::side;
  __shared__ MaskSquare square;
  const fmha::ScoreTensor& from = args.from;
  const auto pack_square = [&](int batch, int head, int row_tile, int64_t column_tile) {
    const int first_row = row_tile * side;
    const auto first_column = static_cast<int>(column_tile * side);
    const int rows = std::min(args.shape[2] - first_row, int{side});
    const int columns = std::min(args.shape[3] - first_column, int{side});
    square.load(static_cast<const uint8_t*>(from.data) + from.index(batch, head, first_row, first_column),
                from.query_stride, from.key_stride, rows, columns);
    __syncthreads();
    // Four neighbouring lanes take one row, as they do in a tile of scores. A broadcast column fills it.
    for (auto word = static_cast<int>(threadIdx.x); word < rows * PackedMask::words_per_row;
         word += streaming_block_size) {
      const int row = word / PackedMask::words_per_row;
      uint32_t bits = 0;
      static_for<32>([&](int bit) {
        bits |= square.at(row, std::min(tile::column_in_warp(bit), columns - 1)) ? 1U << bit : 0;
      });
      args.to.row(batch, head, first_column / side, first_row + row)[word % PackedMask::words_per_row] = bits;
    }
    __syncthreads();
  };
  for_each_index<streaming_block_size>(
      {args.shape[0], args.shape[1], ceil_div(args.shape[2], side), ceil_div(args.shape[3], side)},
      pack_square);
}

template <class Stored>
CK_DEVICE void store_keys(const RoundBlocksArguments& args, int64_t index, int count,
                          const float (&values)[BlockedSums::block_keys]) {
  struct alignas(16) Run {
    Stored keys[BlockedSums::block_keys];
  } run;
  static_for<BlockedSums::block_keys>([&](int key) { run.keys[key] = static_cast<Stored>(values[key]); });
  Stored* to = static_cast<Stored*>(args.to.data) + index;
  if (count >= BlockedSums::block_keys && args.to.key_stride == 1 &&
      reinterpret_cast<uintptr_t>(to) % alignof(Run) == 0) {
    *reinterpret_cast<Run*>(to) = run;
    return;
  }
  static_for<BlockedSums::block_keys>([&](int key) {
    if (key < count) to[key * args.to.key_stride] = run.keys[key];
  });
}

// A thread takes two queries of a block.
__global__ void __launch_bounds__(streaming_block_size)
    round_blocks(const __grid_constant__ RoundBlocksArguments args) {
  const BlockedSums& sums = args.from;
  for_each_index(
      {args.shape[0], args.shape[1], sums.query_blocks, int64_t{sums.key_blocks} * tile::lanes_per_row},
      [&](int batch, int head, int query_block, int64_t part) {
        const auto key_block = static_cast<int>(part / tile::lanes_per_row);
        const auto pair = static_cast<int>(part % tile::lanes_per_row);
        const auto* lanes = reinterpret_cast<const float4*>(sums.block(batch, head, key_block, query_block));
        float rows[2][BlockedSums::block_keys];
        static_for<8>([&](int key) {
          const float4 held = lanes[(key * tile::lanes_per_row) + pair];
          rows[0][key] = held.x, rows[1][key] = held.y, rows[0][key + 8] = held.z, rows[1][key + 8] = held.w;
        });
        static_for<2>([&](int row) {
          const int query = (query_block * BlockedSums::block_queries) + (2 * pair) + row;
          const int key = key_block * BlockedSums::block_keys;
          const int64_t index = args.to.index(batch, head, query, key);
          const int count = query < args.shape[2] ? args.shape[3] - key : 0;
          if (args.dtype == DataType::fp32) store_keys<float>(args, index, count, rows[row]);
          if (args.dtype == DataType::fp16) store_keys<tile::fp16>(args, index, count, rows[row]);
          if (args.dtype == DataType::bf16) store_keys<tile::bf16>(args, index, count, rows[row]);
        });
      });
}

}  // namespace

void add_score_layout_entries(std::vector<Entry>& entries) {
  entries.push_back({std::string(pack_mask_kernel), reinterpret_cast<const void*>(pack_mask)});
  entries.push_back({std::string(round_blocks_kernel), reinterpret_cast<const void*>(round_blocks)});
}

}  // namespace ck::hopper
