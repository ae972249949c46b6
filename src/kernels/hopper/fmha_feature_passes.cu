// The small kernels that attention's features need beside the main ones.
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

// A thread takes a run of keys, so that it divides once for all of them.
template <class Function>
CK_DEVICE void for_each_run_of_scores(const ScoreShape& shape, Function f) {
  constexpr int run = 16;
  const int stride = ceil_div(shape[3], run);
  for_each_index({shape[0], shape[1], shape[2], stride}, [&](int batch, int head, int query, int64_t first) {
    for (auto key = static_cast<int>(first); key < shape[3]; key += stride) f(batch, head, query, key);
  });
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

__global__ void __launch_bounds__(streaming_block_size)
    write_randval(const __grid_constant__ RandvalArguments args) {
  // RANDVAL is optional.
  for_each_run_of_scores(args.to.data != nullptr ? args.shape : ScoreShape{}, [&](int batch, int head,
                                                                                  int query, int key) {
    const fmha::HeadDropout words = args.dropout.of_head(batch, head);
    const bool is_kept = fmha::is_kept(words.query_word(query), words.key_word(key), args.dropout.threshold);
    static_cast<uint8_t*>(args.to.data)[args.to.index(batch, head, query, key)] = is_kept ? 1 : 0;
  });
}

__global__ void __launch_bounds__(streaming_block_size)
    round_dbias(const __grid_constant__ RoundDbiasArguments args) {
  for_each_run_of_scores(args.shape, [&](int batch, int head, int query, int key) {
    const float sum = static_cast<const float*>(args.from.data)[args.from.index(batch, head, query, key)];
    const int64_t index = args.to.index(batch, head, query, key);
    if (args.dtype == DataType::fp32) {
      static_cast<float*>(args.to.data)[index] = sum;
    } else {
      const uint32_t pair =
          args.dtype == DataType::bf16 ? tile::pack<tile::bf16>(sum, 0) : tile::pack<tile::fp16>(sum, 0);
      static_cast<uint16_t*>(args.to.data)[index] = static_cast<uint16_t>(pair);
    }
  });
}

// A block for each head.
__global__ void __launch_bounds__(streaming_block_size)
    sum_sink_gradient(const __grid_constant__ SinkGradientArguments args) {
  tile::await_previous_kernel();
  constexpr int warps = streaming_block_size / tile::warp_size;
  __shared__ float of_warps[warps];
  const auto head = static_cast<int>(blockIdx.x);
  const int length = args.shape.seqlen_q;
  float sum = 0;
  for (int64_t row = threadIdx.x; row < int64_t{args.shape.batch} * length; row += streaming_block_size) {
    const auto batch = static_cast<int>(row / length);
    const auto query = static_cast<int>(row % length);
    sum += fmha::sink_gradient(args.sinks[head], args.lse.at(batch, head, query),
                               args.row_dots.at(batch, head, query));
  }
  sum = tile::sum_lanes<tile::warp_size>(sum);
  if (tile::lane_index() == 0) of_warps[threadIdx.x / tile::warp_size] = sum;
  __syncthreads();
  sum = tile::sum_lanes<warps>(of_warps[threadIdx.x % warps]);
  if (threadIdx.x == 0) args.dsinks[head] = sum;
}

}  // namespace

void add_feature_entries(std::vector<Entry>& entries) {
  entries.push_back({std::string(pack_mask_kernel), reinterpret_cast<const void*>(pack_mask)});
  entries.push_back({std::string(randval_kernel), reinterpret_cast<const void*>(write_randval)});
  entries.push_back({std::string(round_dbias_kernel), reinterpret_cast<const void*>(round_dbias)});
  entries.push_back({std::string(sink_gradient_kernel), reinterpret_cast<const void*>(sum_sink_gradient)});
}

}  // namespace ck::hopper
