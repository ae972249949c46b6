#include "dispatch/problem_key.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <string_view>

#include "base/attributes.hpp"

namespace ck {
namespace {

// The stride of an axis of length 1 never counts.
bool is_contiguous(const TensorDesc& desc) {
  int64_t stride = 1;
  for (int axis = desc.rank - 1; axis >= 0; --axis) {
    if (desc.shape[axis] > 1 && desc.strides[axis] != stride) return false;
    stride *= desc.shape[axis];
  }
  return true;
}

// Null unless the attribute is the strides of one slot.
const TensorDesc* tensor_of(std::string_view name, const Problem& problem) {
  constexpr std::string_view suffix = ".strides";
  if (!name.ends_with(suffix)) return nullptr;
  name.remove_suffix(suffix.size());
  const auto slot = std::ranges::find(problem.tensors, name, &TensorSlot::name);
  return slot == problem.tensors.end() ? nullptr : &slot->desc;
}

std::string value_of(const ck_attribute& attribute) {
  switch (attribute.kind) {
    case CK_KIND_INTEGER: return std::to_string(attribute.integer);
    case CK_KIND_REAL: return fmt::to_string(attribute.real);
    case CK_KIND_WORD: return attribute.word;
    default: return fmt::to_string(fmt::join(std::span(attribute.list, attribute.list_length), ","));
  }
}

}  // namespace

std::vector<ck_attribute> defining_attributes(const Problem& problem) {
  std::vector<ck_attribute> attributes;
  for (const ck_attribute& given : problem.attributes->beyond_defaults()) {
    const AttributeDef& def = problem.attributes->def_of(given.name);
    const std::string_view name = def.shorthand_for.empty() ? def.name : def.shorthand_for;
    if (const TensorDesc* desc = tensor_of(name, problem)) {
      if (!is_contiguous(*desc)) attributes.push_back(ck_list(name.data(), desc->strides.data(), desc->rank));
    } else if (name != "kernel") {
      attributes.push_back(given);
    }
  }
  std::ranges::sort(attributes, {},
                    [](const ck_attribute& attribute) { return std::string_view(attribute.name); });
  return attributes;
}

std::string problem_key(const Problem& problem) {
  std::string key;
  for (const ck_attribute& attribute : defining_attributes(problem))
    key.append(key.empty() ? "" : " ").append(attribute.name).append("=").append(value_of(attribute));
  return key;
}

}  // namespace ck
