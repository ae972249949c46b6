#include "kernels/hopper/staged_tensor.hpp"

#include <algorithm>

namespace ck::hopper {
namespace {

enum Axis : uint8_t { batch, position, head, channel };

// Packed sequences are a batch of one.
TensorDesc with_four_axes(const fmha::Problem& problem, ck_fmha_tensor slot) {
  TensorDesc desc = problem.tensors[slot].desc;
  if (!problem.is_packed()) return desc;
  desc.shape = {1, desc.shape[0], desc.shape[1], desc.shape[2]};
  desc.strides = {0, desc.strides[0], desc.strides[1], desc.strides[2]};
  desc.rank = 4;
  return desc;
}

int64_t chunk_of(const TensorDesc& desc) { return tile::tensor_map_alignment / size_of(desc.dtype); }
int64_t padded_channels(const TensorDesc& desc) { return round_up(desc.shape[channel], chunk_of(desc)); }
int64_t row_count(const TensorDesc& desc) {
  return desc.shape[batch] * desc.shape[position] * desc.shape[head];
}

}  // namespace

bool is_mappable(const fmha::Problem& problem, ck_fmha_tensor slot) {
  const TensorDesc desc = with_four_axes(problem, slot);
  const auto is_mappable_axis = [&](Axis axis) {
    return desc.shape[axis] == 1 || tile::is_mappable_stride(desc.strides[axis], size_of(desc.dtype));
  };
  return desc.element_count() > 0 && problem.alignment >= tile::tensor_map_alignment &&
         desc.strides[channel] == 1 && desc.shape[channel] % chunk_of(desc) == 0 &&
         std::ranges::all_of(std::array{batch, position, head}, is_mappable_axis);
}

StagedTensor::StagedTensor(const fmha::Problem& problem, ck_fmha_tensor slot, WorkspaceLayout& workspace,
                           bool is_always_packed)
    : problem_(problem), slot_(slot), desc_(with_four_axes(problem, slot)) {
  if (!problem.uses(slot) || (!is_always_packed && is_mappable(problem, slot))) return;
  const int64_t elements = row_count(desc_) * padded_channels(desc_);
  // An empty tensor may have no pointer, but its map needs an address.
  packed_ = workspace.reserve<uint16_t>(std::max(elements, chunk_of(desc_)));
}

void StagedTensor::add_to(Repack& repack, const Bindings* bindings) const {
  if (!packed_) return;
  const fmha::HeadTensor callers = callers_view(bindings != nullptr ? bindings->tensor(slot_) : nullptr);
  const fmha::HeadTensor packed =
      packed_view(bindings != nullptr ? packed_->in(bindings->workspace) : nullptr);
  const bool is_input = problem_.tensors[slot_].direction == CK_DIRECTION_IN;
  const auto length = [&](Axis axis) { return static_cast<int>(desc_.shape[axis]); };
  repack.add({.from = is_input ? callers : packed,
              .to = is_input ? packed : callers,
              .batches = length(batch),
              .positions = length(position),
              .heads = length(head),
              .channels = length(channel),
              .padded_channels = is_input ? static_cast<int>(padded_channels(desc_)) : length(channel),
              .alignment = static_cast<int>(problem_.alignment),
              .clears_hidden_keys =
                  slot_ == CK_FMHA_V && problem_.pass == fmha::Pass::forward && problem_.has_mask_tensor});
}

fmha::HeadTensor StagedTensor::callers_view(void* data) const {
  const auto& strides = desc_.strides;
  return {data, strides[batch], strides[position], strides[head], strides[channel]};
}

fmha::HeadTensor StagedTensor::packed_view(void* data) const {
  const int64_t position_stride = desc_.shape[head] * padded_channels(desc_);
  return {data, problem_.is_packed() ? 0 : desc_.shape[position] * position_stride, position_stride,
          padded_channels(desc_), 1};
}

fmha::HeadTensor StagedTensor::view(const Bindings& bindings) const {
  return packed_ ? packed_view(packed_->in(bindings.workspace)) : callers_view(bindings.tensor(slot_));
}

tile::TensorMap StagedTensor::map(const Bindings& bindings, const GpuQueue& queue, int rows) const {
  if (!problem_.uses(slot_)) return {};
  const fmha::HeadTensor tensor = view(bindings);
  const int64_t element_bytes = size_of(desc_.dtype);
  const auto length = [&](Axis axis) {
    return static_cast<uint64_t>(std::max<int64_t>(desc_.shape[axis], 1));
  };
  // The stride of an axis with one entry is never used, but the driver still checks it.
  const auto bytes = [&](Axis axis, int64_t stride) {
    const bool is_used = desc_.shape[axis] > 1 && stride > 0;
    return static_cast<uint64_t>((is_used ? stride : padded_channels(desc_)) * element_bytes);
  };
  // The strides need not grow from axis to axis: the driver checks each alone.
  const tile::TensorMapLayout layout{
      .data = tensor.data,
      .dtype = desc_.dtype,
      .shape = {static_cast<uint64_t>(padded_channels(desc_)), length(position), length(head), length(batch)},
      .stride_bytes = {bytes(position, tensor.position_stride), bytes(head, tensor.head_stride),
                       bytes(batch, tensor.batch_stride)},
      .box = {static_cast<uint32_t>(tile::panel_row_bytes / element_bytes), static_cast<uint32_t>(rows), 1,
              1}};
  return queue.encode(problem_.is_packed() ? layout.with_row_windows() : layout);
}

}  // namespace ck::hopper
