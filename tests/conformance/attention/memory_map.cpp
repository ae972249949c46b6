#include "conformance/attention/memory_map.hpp"

#include <algorithm>

#include "conformance/attention/operands.hpp"

namespace ck::test {
namespace {

constexpr int64_t allocation_alignment = 256;

int64_t round_up(int64_t value, int64_t multiple) { return (value + multiple - 1) / multiple * multiple; }

int64_t aligned(int64_t bytes) { return round_up(bytes, allocation_alignment); }

Axes strides_of(const Axes& shape, const Layout& layout) {
  Axes strides{};
  int64_t inner = 1;
  for (int place = channel_axis; place >= 0; --place) {
    const Axis axis = layout.order[place];
    strides[axis] = inner * layout.steps[axis];
    if (strides[axis] != 0)
      inner = round_up((std::abs(strides[axis]) * std::max<int64_t>(shape[axis], 1)) + layout.padding,
                       layout.multiple);
  }
  return strides;
}

// Places a tensor behind the others. `stored_shape` is larger than the slot's where it is one part of
// several.
View append(MemoryMap& map, const Case& problem, Slot slot, Axes stored_shape) {
  if (problem.far_axis) stored_shape[*problem.far_axis] = 1;
  View view{.type = type_of(problem, slot),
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

// The axis must be no longer in any tensor than in Q.
Spread spread_along(const Case& problem, Axis axis) {
  constexpr int64_t reach_bytes = (int64_t{1} << 31) * sizeof(float);
  const int64_t slabs = shape_of(problem, CK_FMHA_Q)[axis];
  return {.far_axis = axis, .slabs = slabs, .pitch = aligned((reach_bytes / (slabs - 1)) + 1)};
}

}  // namespace

MemoryMap map_memory(const Case& problem, bool has_stage_operands) {
  MemoryMap map{.views = {}, .slab_bytes = guard_bytes, .spread = {}};
  if (problem.far_axis) map.spread = spread_along(problem, *problem.far_axis);
  if (problem.is_packed) {
    append_packed(map, problem, {CK_FMHA_Q, CK_FMHA_K, CK_FMHA_V});
    append_packed(map, problem, {CK_FMHA_DQ, CK_FMHA_DK, CK_FMHA_DV});
  }
  for (const Slot slot : slots_of(problem)) {
    const bool is_needed = has_stage_operands || (slot != CK_FMHA_D && slot != CK_FMHA_DQ_ACC);
    if (is_needed && !map.views.contains(slot))
      map.views[slot] = append(map, problem, slot, shape_of(problem, slot));
  }
  return map;
}

}  // namespace ck::test
