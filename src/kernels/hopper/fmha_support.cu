// The small kernels around attention's main ones.
#include "kernels/hopper/entries.hpp"
#include "kernels/hopper/persistent.cuh"
#include "kernels/hopper/query_rows.cuh"

namespace ck::hopper {
namespace {

__global__ void reset_tickets(int* tickets) {
  tile::await_previous_kernel();
  *tickets = 0;
}

// A thread moves 8 channels, one by one, since either side may have any strides and alignment.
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
  const uint16_t* from = args.from.row<uint16_t>(batch, position, head);
  uint16_t* to = args.to.row<uint16_t>(batch, position, head);
  const int first = static_cast<int>(index % chunks) * 8;
  uint16_t values[8];
  static_for<8>([&](int i) {
    values[i] = first + i < args.channels ? from[(first + i) * args.from.channel_stride] : 0;
  });
  static_for<8>([&](int i) {
    if (first + i < args.padded_channels) to[(first + i) * args.to.channel_stride] = values[i];
  });
}

template <class Element, int HeadDim, class Function>
CK_DEVICE void with_rows_of_warp(const RowArguments& args, Function f) {
  tile::await_previous_kernel();
  const int runs_per_head = ceil_div(args.shape.seqlen_q, rows_per_store);
  const int run =
      (static_cast<int>(blockIdx.x) * (streaming_block_size / tile::warp_size)) + tile::warp_index();
  if (run >= args.shape.batch * args.shape.heads_q * runs_per_head) return;
  f(QueryRows<Element, HeadDim>(args, run / runs_per_head, run % runs_per_head * rows_per_store));
}

template <class Element, int HeadDim>
__global__ void __launch_bounds__(streaming_block_size)
    prepare_rows(const __grid_constant__ RowArguments args) {
  with_rows_of_warp<Element, HeadDim>(args, [](const auto& rows) { rows.prepare(); });
  if (blockIdx.x == 0 && threadIdx.x == 0) *args.tickets = 0;
}

template <class Element, int HeadDim>
__global__ void __launch_bounds__(streaming_block_size)
    finish_rows(const __grid_constant__ RowArguments args) {
  with_rows_of_warp<Element, HeadDim>(args, [](const auto& rows) { rows.finish(); });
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
