// The small kernels around attention's main ones.
#include "kernels/hopper/backward_rows.cuh"
#include "kernels/hopper/entries.hpp"
#include "kernels/hopper/for_each_instance.cuh"

namespace ck::hopper {
namespace {

__global__ void reset_tickets(int* tickets) {
  tile::await_previous_kernel();
  *tickets = 0;
}

struct alignas(16) Chunk {
  uint16_t values[8];
};

// These bits are set in every infinity and NaN of both types, and in few other values.
CK_DEVICE bool may_be_infinite(const Chunk& chunk) {
  bool is_suspect = false;
  static_for<8>([&](int i) { is_suspect |= (chunk.values[i] & 0x7c00) == 0x7c00; });
  return is_suspect;
}

CK_DEVICE bool is_hidden_key(const RepackArguments& args, int batch, int key_head, int key) {
  const int queries = args.mask.query_stride == 0 ? 1 : args.shape.seqlen_q;
  const int group_size = args.shape.group_size();
  for (int head = key_head * group_size; head < (key_head + 1) * group_size; ++head) {
    for (int query = 0; query < queries; ++query) {
      if (static_cast<const uint8_t*>(args.mask.data)[args.mask.index(batch, head, query, key)] != 0)
        return false;
    }
  }
  return true;
}

// A thread moves 8 channels. Either side may have any strides and alignment.
__global__ void __launch_bounds__(streaming_block_size) repack(const __grid_constant__ RepackArguments args) {
  tile::await_previous_kernel();
  const int chunks = ceil_div(args.channels, 8);
  const int64_t index = (int64_t{blockIdx.x} * streaming_block_size) + threadIdx.x;
  const int64_t row = index / chunks;
  if (row >= args.rows) return;
  const int64_t token = row / args.heads;
  const auto head = static_cast<int>(row % args.heads);
  const auto position = static_cast<int>(token % args.positions);
  const auto batch = static_cast<int>(token / args.positions);
  const auto* from = args.from.row<uint16_t>(batch, position, head);
  auto* to = args.to.row<uint16_t>(batch, position, head);
  const int first = static_cast<int>(index % chunks) * 8;
  const auto is_whole_chunk = [&](const uint16_t* start, const fmha::HeadTensor& tensor, int channels) {
    return first + 8 <= channels && tensor.channel_stride == 1 &&
           reinterpret_cast<uintptr_t>(start) % sizeof(Chunk) == 0;
  };
  Chunk chunk{};
  if (is_whole_chunk(from, args.from, args.channels)) {
    chunk = *reinterpret_cast<const Chunk*>(from + first);
  } else {
    static_for<8>([&](int i) {
      if (first + i < args.channels) chunk.values[i] = from[(first + i) * args.from.channel_stride];
    });
  }
  if (args.mask.data != nullptr && may_be_infinite(chunk) && is_hidden_key(args, batch, head, position))
    chunk = {};
  if (is_whole_chunk(to, args.to, args.padded_channels)) {
    *reinterpret_cast<Chunk*>(to + first) = chunk;
  } else {
    static_for<8>([&](int i) {
      if (first + i < args.padded_channels) to[(first + i) * args.to.channel_stride] = chunk.values[i];
    });
  }
}

// Each warp takes one run of rows. Calls f(head, first position).
template <class Function>
CK_DEVICE void with_own_rows(const GradientSums& sums, fmha::Range heads, Function f) {
  const int runs_per_head = ceil_div(sums.length, rows_per_store);
  const int run =
      (static_cast<int>(blockIdx.x) * (streaming_block_size / tile::warp_size)) + tile::warp_index();
  if (run >= heads.size() * runs_per_head) return;
  f(Head::of(heads.begin + (run / runs_per_head), sums.heads), run % runs_per_head * rows_per_store);
}

template <class Element, int HeadDim>
__global__ void __launch_bounds__(streaming_block_size)
    prepare_rows(const __grid_constant__ PrepareArguments args) {
  tile::await_previous_kernel();
  const int64_t threads = int64_t{gridDim.x} * streaming_block_size;
  for (int64_t chunk = (int64_t{blockIdx.x} * streaming_block_size) + threadIdx.x;
       chunk < args.cleared_chunks; chunk += threads) {
    static_cast<uint4*>(args.cleared)[chunk] = {};
  }
  with_own_rows(args.rows.dq, args.heads, [&](Head head, int query) {
    PreparedRows<Element, HeadDim>(args.rows, head, query).write();
  });
}

template <class Element, int HeadDim>
__global__ void __launch_bounds__(streaming_block_size)
    finish_rows(const __grid_constant__ FinishArguments args) {
  tile::await_previous_kernel();
  const GradientSums& sums = args.sums[blockIdx.y];
  with_own_rows(sums, args.heads[blockIdx.y], [&](Head head, int position) {
    FinishedRows<Element, HeadDim>(sums, head, position).write();
  });
}

}  // namespace

void add_support_entries(std::vector<Entry>& entries) {
  entries.push_back({std::string(reset_tickets_kernel), reinterpret_cast<const void*>(reset_tickets)});
  entries.push_back({std::string(repack_kernel), reinterpret_cast<const void*>(repack)});
  for_each_instance<backward_tilings.size()>(
      [&]<class Element, int Instance>(Element, DataType dtype, number<Instance>) {
        constexpr Tiling tiling = backward_tilings[Instance];
        constexpr int head_dim = tiling.head_dim;
        entries.push_back({kernel_name(prepare_rows_job, dtype, tiling),
                           reinterpret_cast<const void*>(prepare_rows<Element, head_dim>)});
        entries.push_back({kernel_name(finish_rows_job, dtype, tiling),
                           reinterpret_cast<const void*>(finish_rows<Element, head_dim>)});
      });
}

}  // namespace ck::hopper
