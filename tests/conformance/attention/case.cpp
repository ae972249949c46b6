#include "conformance/attention/case.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "conformance/random.hpp"

namespace ck::test {
namespace {

// A prime, so that no power of two and no usual count of blocks leads from a sequence to its twin.
constexpr int64_t distinct_sequences = 7;

constexpr int64_t allocation_alignment = 256;

int64_t aligned(int64_t bytes) {
  return (bytes + allocation_alignment - 1) / allocation_alignment * allocation_alignment;
}

Axes shape_of(const Case& problem, Slot slot) {
  switch (slot) {
    case CK_FMHA_K:
    case CK_FMHA_DK: return {problem.batch, problem.seqlen_k, problem.heads_k, problem.hdim_q};
    case CK_FMHA_V:
    case CK_FMHA_DV: return {problem.batch, problem.seqlen_k, problem.heads_k, problem.hdim_v};
    case CK_FMHA_O:
    case CK_FMHA_DO: return {problem.batch, problem.seqlen_q, problem.heads_q, problem.hdim_v};
    default:
      return {problem.batch, problem.seqlen_q, problem.heads_q, is_row_statistic(slot) ? 1 : problem.hdim_q};
  }
}

Layout layout_of(const Case& problem, Slot slot) {
  if (problem.layouts.contains(slot)) return problem.layouts.at(slot);
  if (is_row_statistic(slot)) return {.order = {batch_axis, head_axis, position_axis, channel_axis}};
  return {};
}

// The first channel of Q and K shapes the scores. The largest scores of a slope lie near zero, where
// rounding them costs the yardstick little, so that the bound stays tight.
float shaped_value(const Case& problem, Slot slot, const Axes& index, Random& random) {
  const float value = random.bell();
  if (slot != CK_FMHA_Q && slot != CK_FMHA_K) return value;
  const bool is_query = slot == CK_FMHA_Q;
  if (problem.data == Data::opposed) return is_query ? 4 : -4;
  if (problem.data == Data::normal || index[channel_axis] != 0) return value;
  if (problem.data == Data::spikes) return !is_query && random.one_in(100) ? 160 * value : value;
  if (is_query) return std::copysign(2 * value, static_cast<float>(problem.scale.value_or(1)));
  const int64_t key = index[position_axis];
  return static_cast<float>(problem.data == Data::rising ? key - problem.seqlen_k : -key) / 4;
}

Axes strides_of(const Axes& shape, const Layout& layout) {
  Axes strides{};
  int64_t inner = 1;
  for (int place = channel_axis; place >= 0; --place) {
    const Axis axis = layout.order[place];
    strides[axis] = inner * layout.steps[axis];
    if (strides[axis] != 0)
      inner = (std::abs(strides[axis]) * std::max<int64_t>(shape[axis], 1)) + layout.padding;
  }
  return strides;
}

// Places a tensor behind the others. `stored_shape` is larger than the slot's where it is one part of
// several.
View append(MemoryMap& map, const Case& problem, Slot slot, Axes stored_shape) {
  const bool is_fp32 = is_row_statistic(slot) || slot == CK_FMHA_DQ_ACC;
  if (problem.far_axis) stored_shape[*problem.far_axis] = 1;
  View view{.type = is_fp32 ? FloatType::fp32 : problem.type,
            .shape = shape_of(problem, slot),
            .strides = strides_of(stored_shape, layout_of(problem, slot))};
  const int64_t element_bytes = traits_of(view.type).bytes;
  int64_t below = 0;
  int64_t above = element_bytes;
  for (size_t axis = 0; axis < stored_shape.size(); ++axis) {
    const int64_t reach = view.strides[axis] * std::max<int64_t>(stored_shape[axis] - 1, 0) * element_bytes;
    (reach < 0 ? below : above) += std::abs(reach);
  }
  view.origin = aligned(map.slab_bytes + below) + std::max<int64_t>(problem.alignment, element_bytes);
  map.slab_bytes = aligned(view.origin + above + guard_bytes);
  return view;
}

void append_packed(MemoryMap& map, const Case& problem, const std::array<Slot, 3>& parts) {
  Axes whole = shape_of(problem, parts[0]);
  whole[head_axis] = problem.heads_q + (2 * problem.heads_k);
  View view = append(map, problem, parts[0], whole);
  for (const Slot slot : parts) {
    view.shape = shape_of(problem, slot);
    map.views[slot] = view;
    view.origin += view.shape[head_axis] * view.strides[head_axis] * traits_of(view.type).bytes;
  }
}

// The axis must be equally long in all tensors.
Spread spread_along(const Case& problem, Axis axis) {
  constexpr int64_t reach_bytes = (int64_t{1} << 31) * sizeof(float);
  const int64_t slabs = shape_of(problem, CK_FMHA_Q)[axis];
  return {.far_axis = axis, .slabs = slabs, .pitch = aligned((reach_bytes / (slabs - 1)) + 1)};
}

}  // namespace

std::string attributes_of(const Case& problem) {
  std::ostringstream text;
  text << "dtype=" << traits_of(problem.type).name << " batch=" << problem.batch
       << " nhead_q=" << problem.heads_q << " nhead_k=" << problem.heads_k << " seqlen_q=" << problem.seqlen_q
       << " seqlen_k=" << problem.seqlen_k << " hdim_q=" << problem.hdim_q << " hdim_v=" << problem.hdim_v
       << " mask=" << problem.mask.kind;
  if (problem.mask.kind != "none")
    text << " window_left=" << problem.mask.left << " window_right=" << problem.mask.right;
  if (problem.alignment != Case{}.alignment) text << " alignment=" << problem.alignment;
  return text.str();
}

std::string describe(const Case& problem) {
  constexpr std::array data_names{"normal", "rising", "falling", "spikes", "opposed"};
  constexpr std::array axis_names{"batch", "position", "head", "channel"};
  std::ostringstream text;
  text << attributes_of(problem) << " data:" << data_names[static_cast<size_t>(problem.data)];
  if (problem.scale) text << " scale:" << *problem.scale;
  for (const auto [slot, name] : operands) {
    if (problem.layouts.contains(slot)) text << ' ' << name << ':' << problem.layouts.at(slot).name;
  }
  if (problem.is_packed) text << " packed";
  if (problem.far_axis) text << " far:" << axis_names[*problem.far_axis];
  if (problem.executions > 1) text << " executions:" << problem.executions;
  return text.str();
}

Case scaled_down(Case problem, double work_limit) {
  const auto whole_tiles = [](double size, double tile) { return std::ceil(size / tile) * tile; };
  const double work_per_head = whole_tiles(problem.seqlen_q, 128) * whole_tiles(problem.seqlen_k, 128) *
                               (whole_tiles(problem.hdim_q, 32) + whole_tiles(problem.hdim_v, 32));
  const auto is_over = [&] { return work_per_head * problem.batch * problem.heads_q > work_limit; };
  while (is_over() && problem.batch > 1) problem.batch /= 2;
  const int group_size = problem.heads_q / problem.heads_k;
  while (is_over() && problem.heads_k > 1) {
    problem.heads_k /= 2;
    problem.heads_q = problem.heads_k * group_size;
  }
  return problem;
}

Axes distinct_shape(const Case& problem, Slot slot) {
  Axes shape = shape_of(problem, slot);
  shape[batch_axis] = std::min(shape[batch_axis], distinct_sequences);
  return shape;
}

HostTensor<float> make_input(const Case& problem, Slot slot, int seed) {
  HostTensor<float> tensor(distinct_shape(problem, slot));
  const Axes steps = layout_of(problem, slot).steps;
  const Random tensor_random = Random(seed).branch(problem.seqlen_q).branch(problem.seqlen_k).branch(slot);
  for_each_row(tensor.shape(), [&](const Axes& row) {
    // All along a broadcast axis, the values are those at index 0.
    Axes index{};
    Random random = tensor_random;
    for (const Axis axis : {batch_axis, position_axis, head_axis}) {
      if (steps[axis] != 0) index[axis] = row[axis];
      random = random.branch(index[axis]);
    }
    const std::span<float> values = tensor.row(row);
    for (int64_t& channel = index[channel_axis]; channel < std::ssize(values); ++channel) {
      const bool repeats = channel > 0 && steps[channel_axis] == 0;
      values[channel] =
          repeats ? values[0] : round_to(problem.type, shaped_value(problem, slot, index, random));
    }
  });
  return tensor;
}

MemoryMap map_memory(const Case& problem, bool has_stage_operands) {
  MemoryMap map{.views = {}, .slab_bytes = guard_bytes, .spread = {}};
  if (problem.far_axis) map.spread = spread_along(problem, *problem.far_axis);
  if (problem.is_packed) {
    append_packed(map, problem, {CK_FMHA_Q, CK_FMHA_K, CK_FMHA_V});
    append_packed(map, problem, {CK_FMHA_DQ, CK_FMHA_DK, CK_FMHA_DV});
  }
  for (const auto [slot, name] : operands) {
    const bool is_needed = has_stage_operands || (slot != CK_FMHA_D && slot != CK_FMHA_DQ_ACC);
    if (is_needed && !map.views.contains(slot))
      map.views[slot] = append(map, problem, slot, shape_of(problem, slot));
  }
  return map;
}

}  // namespace ck::test
