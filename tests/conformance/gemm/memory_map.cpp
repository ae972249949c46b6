#include "conformance/gemm/memory_map.hpp"

#include <algorithm>

namespace ck::test::gemm {
namespace {

constexpr Axis row_axis = position_axis;
constexpr Axis column_axis = channel_axis;

int64_t padded(int64_t length, Padding padding) {
  switch (padding) {
    case Padding::aligned: return (length / 8 * 8) + 8;
    case Padding::odd: return (length + 1) | 1;
    case Padding::none: break;
  }
  return length;
}

Axes strides_of(const Axes& shape, Layout layout, Padding padding) {
  const auto [inner, outer] =
      layout == Layout::col ? std::pair{row_axis, column_axis} : std::pair{column_axis, row_axis};
  Axes strides{};
  strides[inner] = layout == Layout::spaced ? 2 : 1;
  strides[outer] = padded(shape[inner] * strides[inner], padding);
  strides[batch_axis] = padded(shape[outer] * strides[outer], padding);
  if (layout == Layout::reversed) strides[outer] *= -1;
  if (layout == Layout::one_row) strides[outer] = 0;
  return strides;
}

bool has_batch_axis(const Case& problem, int slot) {
  if (problem.form == Form::dense) return problem.batch && slot != CK_GEMM_BIAS;
  return problem.is_ragged() && slot == (problem.form == Form::ragged_m ? CK_GEMM_B : CK_GEMM_E);
}

bool is_vector(const Case& problem, int slot) {
  return problem.form == Form::dense ? slot == CK_GEMM_BIAS
                                     : problem.is_ragged() && slot == CK_GROUPED_GEMM_OFFSETS;
}

class Mapper {
 public:
  explicit Mapper(const Case& problem) : problem_(problem) {}

  MemoryMap map() && {
    for (int first = 0; const Size& size : problem_.sizes()) {
      append(first + CK_GEMM_A, problem_.type, size.m, size.k, problem_.a);
      append(first + CK_GEMM_B, problem_.type, size.k, size.n, problem_.b);
      append(first + CK_GEMM_E, problem_.output_type(), size.m, size.n, problem_.e);
      first += 3;
    }
    if (problem_.shares_b) map_.slots[CK_GEMM_B].strides[batch_axis] = 0;
    if (problem_.is_ragged())
      append(CK_GROUPED_GEMM_OFFSETS, ElementType::int32, 1, std::ssize(problem_.offsets), vector_layout());
    append_epilogue();
    if (problem_.far_axis) spread_along(*problem_.far_axis);
    return std::move(map_);
  }

 private:
  [[nodiscard]] Layout vector_layout() const {
    return problem_.c == Layout::spaced ? Layout::spaced : Layout::row;
  }

  void append_epilogue() {
    const Epilogue& epilogue = problem_.epilogue;
    if (epilogue.is_in_place) {
      map_.slots[CK_GEMM_C] = map_.slots[CK_GEMM_E];
    } else if (epilogue.beta != 0 || epilogue.sets_scalars) {
      append(CK_GEMM_C, problem_.output_type(), problem_.size.m, problem_.size.n, problem_.c);
    }
    if (epilogue.bias != Bias::none)
      append(CK_GEMM_BIAS, epilogue.bias == Bias::fp32 ? ElementType::fp32 : problem_.type, 1,
             problem_.size.n, vector_layout());
  }

  void append(int slot, ElementType type, int64_t rows, int64_t columns, Layout layout) {
    if (layout == Layout::by_group) layout = slot % 2 == 0 ? Layout::row : Layout::col;
    const int64_t count = problem_.batch.value_or(std::ssize(problem_.offsets));
    View view{.type = type, .shape = {has_batch_axis(problem_, slot) ? count : 1, rows, 1, columns}};
    Axes stored_shape = view.shape;
    if (problem_.far_axis) stored_shape[*problem_.far_axis] = 1;
    view.strides = strides_of(stored_shape, layout, problem_.padding);
    map_.slots[slot] =
        place_after(map_.slab_bytes, view, stored_shape, problem_.padding == Padding::odd ? 1 : 16);
  }

  // The strides in the map are those of the arena's image, so that parts of views can be taken.
  void spread_along(Axis axis) {
    int64_t slabs = 0;
    for (auto& [slot, view] : map_.slots) {
      slabs = std::max(slabs, view.shape[axis]);
      view.strides[axis] = map_.slab_bytes / traits_of(view.type).bytes;
    }
    map_.spread = Spread::past_32_bits(axis, slabs);
  }

  const Case& problem_;
  MemoryMap map_;
};

View part_of(View view, Axis axis, int64_t begin, int64_t end) {
  view.origin += begin * view.strides[axis] * traits_of(view.type).bytes;
  view.shape[axis] = end - begin;
  return view;
}

View member_of(const View& view, int64_t index) { return part_of(view, batch_axis, index, index + 1); }

std::vector<ProductViews> ragged_products(const Case& problem, const View& a, const View& b, const View& e) {
  std::vector<ProductViews> products;
  int begin = 0;
  for (const int end : problem.offsets) {
    const int64_t group = std::ssize(products);
    if (problem.form == Form::ragged_m) {
      products.push_back(
          {part_of(a, row_axis, begin, end), member_of(b, group), part_of(e, row_axis, begin, end), {}, {}});
    } else {
      products.push_back({part_of(a, column_axis, begin, end),
                          part_of(b, row_axis, begin, end),
                          member_of(e, group),
                          {},
                          {}});
    }
    begin = end;
  }
  if (problem.form == Form::ragged_m)
    products.push_back({{}, {}, part_of(e, row_axis, begin, problem.size.m), {}, {}});
  return products;
}

}  // namespace

MemoryMap map_memory(const Case& problem) { return Mapper(problem).map(); }

std::vector<ProductViews> products_of(const Case& problem, const MemoryMap& map) {
  const auto view = [&](int slot) { return map.slots.contains(slot) ? map.slots.at(slot) : View{}; };
  if (problem.is_ragged()) return ragged_products(problem, view(CK_GEMM_A), view(CK_GEMM_B), view(CK_GEMM_E));
  std::vector<ProductViews> products;
  if (problem.form == Form::list) {
    for (int first = 0; map.slots.contains(first); first += 3)
      products.push_back({view(first), view(first + 1), view(first + 2), {}, {}});
    return products;
  }
  for (int index = 0; index < problem.batch.value_or(1); ++index) {
    const auto member = [&](int slot) { return member_of(view(slot), index); };
    const View c = problem.epilogue.beta == 0 ? View{} : member(CK_GEMM_C);
    products.push_back({member(CK_GEMM_A), member(CK_GEMM_B), member(CK_GEMM_E), c, view(CK_GEMM_BIAS)});
  }
  return products;
}

std::string placement_attributes(const Case& problem, const MemoryMap& map) {
  const std::array names{"A", "B", "E", problem.is_ragged() ? "OFFSETS" : "C", "BIAS"};
  std::map<std::string, std::string> lists;
  for (const auto& [slot, view] : map.slots) {
    Axes strides = view.strides;
    if (map.spread) strides[map.spread->far_axis] = map.spread->pitch / traits_of(view.type).bytes;
    std::string& list = lists[names[problem.form == Form::list ? slot % 3 : slot]];
    if (has_batch_axis(problem, slot)) list += ',' + std::to_string(strides[batch_axis]);
    if (!is_vector(problem, slot)) list += ',' + std::to_string(strides[row_axis]);
    list += ',' + std::to_string(strides[column_axis]);
  }
  std::string text = problem.padding == Padding::odd ? " alignment=2" : "";
  for (const auto& [name, list] : lists) text.append(" ").append(name).append(".strides=").append(list, 1);
  return text;
}

}  // namespace ck::test::gemm
