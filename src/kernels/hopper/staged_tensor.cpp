#include "kernels/hopper/staged_tensor.hpp"

#include <algorithm>

namespace ck::hopper {
namespace {

constexpr int64_t element_bytes = 2;
constexpr int64_t chunk = tile::tensor_map_alignment / element_bytes;

enum Axis : uint8_t { batch, position, head, channel };

bool is_mappable(const TensorDesc& desc, int64_t alignment) {
  const auto is_mappable_axis = [&](Axis axis) {
    return desc.shape[axis] == 1 || is_mappable_stride(desc.strides[axis]);
  };
  return desc.element_count() > 0 && alignment >= tile::tensor_map_alignment && desc.strides[channel] == 1 &&
         desc.shape[channel] % chunk == 0 &&
         std::ranges::all_of(std::array{batch, position, head}, is_mappable_axis);
}

int64_t row_count(const TensorDesc& desc) {
  return desc.shape[batch] * desc.shape[position] * desc.shape[head];
}

int64_t padded_channels(const TensorDesc& desc) { return round_up(desc.shape[channel], chunk); }

}  // namespace

StagedTensor::StagedTensor(const Problem& problem, int slot, WorkspaceLayout& workspace,
                           bool is_always_packed)
    : slot_(slot), tensor_(problem.tensors[slot]) {
  if (!is_always_packed && is_mappable(tensor_.desc, problem.alignment)) return;
  const int64_t elements = row_count(tensor_.desc) * padded_channels(tensor_.desc);
  // An empty tensor may have no pointer, but its map needs an address.
  packed_ = workspace.reserve<uint16_t>(std::max(elements, chunk));
  repack_.grid[0] = static_cast<uint32_t>(ceil_div(elements / chunk, streaming_block_size));
}

void StagedTensor::report(std::vector<Launch>& launches) const {
  if (repack_.grid[0] > 0) launches.push_back(repack_);
}

void StagedTensor::repack(const Bindings& bindings, const GpuQueue& queue, const fmha::ScoreTensor& mask,
                          const fmha::Shape& shape) const {
  if (!packed_) return;
  const TensorDesc& desc = tensor_.desc;
  const bool is_input = tensor_.direction == CK_DIRECTION_IN;
  queue.launch(repack_, RepackArguments{.from = is_input ? callers_view(bindings) : view(bindings),
                                        .to = is_input ? view(bindings) : callers_view(bindings),
                                        .rows = row_count(desc),
                                        .positions = static_cast<int>(desc.shape[position]),
                                        .heads = static_cast<int>(desc.shape[head]),
                                        .channels = static_cast<int>(desc.shape[channel]),
                                        .padded_channels = static_cast<int>(is_input ? padded_channels(desc)
                                                                                     : desc.shape[channel]),
                                        .mask = mask,
                                        .shape = shape});
}

fmha::HeadTensor StagedTensor::callers_view(const Bindings& bindings) const {
  const auto& strides = tensor_.desc.strides;
  return {bindings.tensor(slot_), strides[batch], strides[position], strides[head], strides[channel]};
}

fmha::HeadTensor StagedTensor::view(const Bindings& bindings) const {
  if (!packed_) return callers_view(bindings);
  const TensorDesc& desc = tensor_.desc;
  const int64_t position_stride = desc.shape[head] * padded_channels(desc);
  return {packed_->in(bindings.workspace), desc.shape[position] * position_stride, position_stride,
          padded_channels(desc), 1};
}

tile::TensorMap StagedTensor::map(const Bindings& bindings, const GpuQueue& queue, int rows) const {
  const fmha::HeadTensor tensor = view(bindings);
  const TensorDesc& desc = tensor_.desc;
  const auto length = [&](Axis axis) {
    return static_cast<uint64_t>(std::max<int64_t>(desc.shape[axis], 1));
  };
  // The stride of an axis with one entry is never used, but the driver still checks it.
  const auto bytes = [&](Axis axis, int64_t stride) {
    const bool is_used = desc.shape[axis] > 1 && stride > 0;
    return static_cast<uint64_t>((is_used ? stride : padded_channels(desc)) * element_bytes);
  };
  // The strides need not grow from axis to axis: the driver checks each alone.
  return queue.encode(
      {.data = tensor.data,
       .dtype = desc.dtype,
       .shape = {static_cast<uint64_t>(padded_channels(desc)), length(position), length(head), length(batch)},
       .stride_bytes = {bytes(position, tensor.position_stride), bytes(head, tensor.head_stride),
                        bytes(batch, tensor.batch_stride)},
       .box = {tile::panel_row_bytes / element_bytes, static_cast<uint32_t>(rows), 1, 1}});
}

}  // namespace ck::hopper
