// Between the caller's tensors of scores and the order in which lanes hold them.
#include "kernels/hopper/entries.hpp"
#include "kernels/hopper/fmha_arguments.hpp"
#include "kernels/hopper/fmha_instances.hpp"
#include "tile/arch/sm90_sync.cuh"
#include "tile/warp_group/register_tile.cuh"

namespace ck::hopper {
namespace {

// Calls f(i0, i1, i2, i3) for every index of the box, in a grid of any size.
template <class Function>
CK_DEVICE void for_each_index(const std::array<int64_t, 4>& lengths, Function f) {
  tile::await_previous_kernel();
  const int64_t count = lengths[0] * lengths[1] * lengths[2] * lengths[3];
  const int64_t threads = int64_t{gridDim.x} * streaming_block_size;
  for (int64_t flat = (int64_t{blockIdx.x} * streaming_block_size) + threadIdx.x; flat < count;
       flat += threads) {
    const int64_t row = flat / lengths[3];
    const int64_t head = row / lengths[2];
    f(static_cast<int>(head / lengths[1]), static_cast<int>(head % lengths[1]),
      static_cast<int>(row % lengths[2]), flat % lengths[3]);
  }
}

__global__ void __launch_bounds__(streaming_block_size)
    pack_mask(const __grid_constant__ PackMaskArguments args) {
  const auto [batches, heads, rows, columns] = args.shape;
  const int tiles = ceil_div(columns, PackedMask::columns_per_tile);
  // Four neighbouring lanes take one row, as they do in a tile of scores.
  for_each_index(
      {batches, heads, tiles, int64_t{rows} * PackedMask::words_per_row},
      [&](int batch, int head, int tile, int64_t word) {
        const auto row = static_cast<int>(word / PackedMask::words_per_row);
        uint32_t bits = 0;
        static_for<32>([&](int bit) {
          const int column =
              std::min((tile * PackedMask::columns_per_tile) + tile::column_in_warp(bit), args.shape[3] - 1);
          bits |= static_cast<const uint8_t*>(args.from.data)[args.from.index(batch, head, row, column)] != 0
                      ? 1U << bit
                      : 0;
        });
        args.to.row(batch, head, tile, row)[word % PackedMask::words_per_row] = bits;
      });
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
