// Attention backward. Blocks are persistent. A block keeps one tile of keys and values, and streams the
// queries of all heads in their group past it. Each computing warp group owns 64 of the keys.
#include "kernels/hopper/backward_products.cuh"
#include "kernels/hopper/backward_transfers.cuh"
#include "kernels/hopper/entries.hpp"
#include "kernels/hopper/for_each_instance.cuh"

namespace ck::hopper {
namespace {

template <class Block>
__global__ void __launch_bounds__(Block::threads, 1)
    fmha_backward(const __grid_constant__ BackwardArguments args) {
  auto& block = shared_storage<Block>();
  const int warp = warp_index();
  if (threadIdx.x == 0) {
    for (const TensorMap* map : {&args.k, &args.q, &args.d_o, &args.statistics, &args.v}) prefetch_map(*map);
    block.init_barriers();
    fence_async_readers();
  }
  __syncthreads();
  await_previous_kernel();

  if (warp < warps_per_group) {
    shrink_registers_to<loader_registers(backward_tilings[Block::instance])>();
    if (!elect_one()) return;
    if (warp == 0) {
      BackwardLoader(block, args).run();
    } else if (warp >= 2) {
      DqSender(block, args, warp - 2).run();
    } else if constexpr (Block::is_biased) {
      load_bias(block, args);
    }
  } else {
    grow_registers_to<worker_registers(backward_tilings[Block::instance])>();
    Differentiator(block, args, warp - warps_per_group).run();
  }
}

}  // namespace

void add_backward_entries(std::vector<Entry>& entries) {
  for_each_instance<backward_tilings.size()>(
      [&]<class Element, int Instance>(Element, DataType dtype, number<Instance>) {
        using Block = BackwardBlock<Element, Instance>;
        static_assert(sizeof(Block) <= max_shared_bytes);
        entries.push_back({kernel_name(backward_job, dtype, backward_tilings[Instance]),
                           reinterpret_cast<const void*>(fmha_backward<Block>), sizeof(Block)});
      });
}

}  // namespace ck::hopper
