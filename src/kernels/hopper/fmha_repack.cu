// Copies a tensor to or from a layout that the copy engine can take.
#include "base/static_ford.hpp"
#include "kernels/hopper/entries.hpp"
#include "kernels/hopper/fmha_arguments.hpp"
#include "kernels/hopper/fmha_instances.hpp"
#include "ops/fmha/masked_keys.hpp"
#include "tile/arch/sm90_sync.cuh"

namespace ck::hopper {
namespace {

struct alignas(16) Chunk {
  uint16_t values[8];
};

// These bits are set in every infinity and NaN of both types, and in few other values.
CK_DEVICE bool may_be_infinite(const Chunk& chunk) {
  bool is_suspect = false;
  static_for<8>([&](int i) { is_suspect |= (chunk.values[i] & 0x7c00) == 0x7c00; });
  return is_suspect;
}

CK_DEVICE bool is_hidden_key(const RepackArguments& args, int batch, int key_head, int position) {
  const fmha::Sequences& packed = args.features.packed_k;
  if (args.shape.batch == 0) return true;
  if (packed.starts.data != nullptr) batch = fmha::batch_at(packed, args.shape.batch, position);
  const fmha::Sequence sequence = fmha::sequence_of(args.shape, args.features, batch);
  if (!sequence.keys().contains(position)) return true;
  const int key = position - sequence.first_key;
  const int group_size = args.shape.group_size();
  return fmha::is_masked_for_all(args.features.mask, batch,
                                 {key_head * group_size, (key_head + 1) * group_size},
                                 sequence.visibility.queries_seeing({key, key + 1}), key);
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
  if (args.features.mask.data != nullptr && may_be_infinite(chunk) &&
      is_hidden_key(args, batch, head, position))
    chunk = {};
  if (is_whole_chunk(to, args.to, args.padded_channels)) {
    *reinterpret_cast<Chunk*>(to + first) = chunk;
  } else {
    static_for<8>([&](int i) {
      if (first + i < args.padded_channels) to[(first + i) * args.to.channel_stride] = chunk.values[i];
    });
  }
}

}  // namespace

void add_repack_entries(std::vector<Entry>& entries) {
  entries.push_back({std::string(repack_kernel), reinterpret_cast<const void*>(repack)});
}

}  // namespace ck::hopper
