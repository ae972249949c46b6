// Packs MASK into bits for the main kernels.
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

}  // namespace

void add_feature_entries(std::vector<Entry>& entries) {
  entries.push_back({std::string(pack_mask_kernel), reinterpret_cast<const void*>(pack_mask)});
}

}  // namespace ck::hopper
