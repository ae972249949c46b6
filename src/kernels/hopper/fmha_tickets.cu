// The kernels that ready the tickets of a persistent kernel.
#include <utility>

#include "kernels/hopper/entries.hpp"
#include "kernels/hopper/fmha_arguments.hpp"
#include "kernels/hopper/fmha_instances.hpp"
#include "tile/arch/sm90_sync.cuh"

namespace ck::hopper {
namespace {

__global__ void reset_tickets(int* counter) {
  tile::await_previous_kernel();
  *counter = 0;
}

// Four classes for each doubling of the length, with the longest in class 0.
constexpr int length_classes = 128;

CK_DEVICE int class_of(const fmha::Visibility& sequence) {
  const auto in_quarter_octaves = [](int length) { return tile::bits_of(static_cast<float>(length)) >> 21; };
  return length_classes - 1 -
         (in_quarter_octaves(sequence.queries + sequence.keys + 1) - in_quarter_octaves(1));
}

// One block sorts the sequences by their class, so that the short ones fill the gaps at the end.
__global__ void __launch_bounds__(streaming_block_size)
    list_lots(const __grid_constant__ ListLotsArguments args) {
  using Count = unsigned long long;  // starts that are out of order can make sequences overlap without bound
  __shared__ Count of_class[length_classes];
  __shared__ Count before_class[length_classes + 1];
  __shared__ int most_tiles;
  const auto thread = static_cast<int>(threadIdx.x);
  const auto for_each_sequence = [&](auto f) {
    for (int64_t batch = thread; batch < args.shape.batch; batch += streaming_block_size) {
      const fmha::Sequence sequence = fmha::sequence_of(args.shape, args.features, static_cast<int>(batch));
      f(static_cast<int>(batch), sequence, args.rules.tiles_of(sequence.visibility));
    }
  };
  if (thread < length_classes) of_class[thread] = 0;
  if (thread == 0) most_tiles = 0;
  __syncthreads();
  tile::await_previous_kernel();

  for_each_sequence([&](int /*batch*/, const fmha::Sequence& sequence, int tiles) {
    atomicAdd(&of_class[class_of(sequence.visibility)], static_cast<Count>(tiles));
    atomicMax(&most_tiles, tiles);
  });
  __syncthreads();
  if (thread <= length_classes) {
    Count sum = 0;
    for (int earlier = 0; earlier < thread; ++earlier) sum += of_class[earlier];
    before_class[thread] = sum;
  }
  __syncthreads();

  const bool fits = std::cmp_less_equal(before_class[length_classes], args.most_tiles);
  if (thread == 0) {
    *args.tickets.counter = 0;
    *args.tickets.packed_count =
        args.rules.count(fits ? static_cast<int>(before_class[length_classes]) : 0, most_tiles);
  }
  if (!fits) return;
  for_each_sequence([&](int batch, const fmha::Sequence& sequence, int tiles) {
    const auto first =
        static_cast<int>(atomicAdd(&before_class[class_of(sequence.visibility)], static_cast<Count>(tiles)));
    const Lot lot{first * args.rules.tickets_per_tile(), batch, args.rules.order_of(1, tiles), sequence};
    for (int tile = first; tile < first + tiles; ++tile) args.tickets.packed[tile] = lot;
  });
}

}  // namespace

void add_ticket_entries(std::vector<Entry>& entries) {
  entries.push_back({std::string(reset_tickets_kernel), reinterpret_cast<const void*>(reset_tickets)});
  entries.push_back({std::string(list_lots_kernel), reinterpret_cast<const void*>(list_lots)});
}

}  // namespace ck::hopper
