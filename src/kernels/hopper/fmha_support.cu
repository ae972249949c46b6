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
  const auto* from = args.from.row<uint16_t>(batch, position, head);
  auto* to = args.to.row<uint16_t>(batch, position, head);
  const int first = static_cast<int>(index % chunks) * 8;
  uint16_t values[8];
  static_for<8>([&](int i) {
    values[i] = first + i < args.channels ? from[(first + i) * args.from.channel_stride] : 0;
  });
  static_for<8>([&](int i) {
    if (first + i < args.padded_channels) to[(first + i) * args.to.channel_stride] = values[i];
  });
}

// Each warp takes one run of rows.
template <class Rows>
CK_DEVICE void pass_over_rows(const RowPassArguments& args) {
  const int runs_per_head = ceil_div(args.rows.shape.seqlen_q, rows_per_store);
  const int run =
      (static_cast<int>(blockIdx.x) * (streaming_block_size / tile::warp_size)) + tile::warp_index();
  if (run >= args.heads.size() * runs_per_head) return;
  const Head head = Head::of(args.heads.begin + (run / runs_per_head), args.rows.shape.heads_q);
  Rows(args.rows, head, run % runs_per_head * rows_per_store).write();
}

template <class Element, int HeadDim>
__global__ void __launch_bounds__(streaming_block_size)
    prepare_rows(const __grid_constant__ RowPassArguments args) {
  tile::await_previous_kernel();
  pass_over_rows<PreparedRows<Element, HeadDim>>(args);
  const int64_t thread = (int64_t{blockIdx.x} * streaming_block_size) + threadIdx.x;
  if (thread == 0) *args.tickets = 0;
  if (thread < args.rows.shape.batch * args.rows.shape.heads_k) args.progress[thread] = {};
}

template <class Element, int HeadDim>
__global__ void __launch_bounds__(streaming_block_size)
    finish_rows(const __grid_constant__ RowPassArguments args) {
  tile::await_previous_kernel();
  pass_over_rows<FinishedRows<Element, HeadDim>>(args);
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
