// Structs that cross the ABI carry their size, so that a caller built against a later header still works.
#pragma once

#include <cstddef>
#include <cstring>
#include <string_view>

#include "base/message.hpp"

namespace ck {

template <class Value>
Value* not_null(Value* pointer, std::string_view name) {
  if (pointer == nullptr) reject("{} is null", name);
  return pointer;
}

template <class Struct>
size_t checked_struct_size(const Struct* given, std::string_view name) {
  const size_t size = not_null(given, name)->struct_size;
  constexpr size_t beyond_any_growth = 4096;
  if (size < sizeof(Struct) || size > beyond_any_growth || size % alignof(Struct) != 0) {
    reject("{} has struct_size {}, but must have the struct's sizeof, {}", name, size, sizeof(Struct));
  }
  return size;
}

// The first element's size is the array's stride.
template <class Struct>
const Struct& element_of(const Struct* array, size_t index, std::string_view name) {
  const size_t stride = checked_struct_size(array, name);
  const auto& element =
      *reinterpret_cast<const Struct*>(reinterpret_cast<const std::byte*>(array) + (index * stride));
  if (element.struct_size != stride) {
    reject("{}[{}] has struct_size {}, but the first has {}", name, index, element.struct_size, stride);
  }
  return element;
}

// Fills the fields that this version knows, and keeps the caller's size.
template <class Struct>
void answer_into(Struct* answer, Struct value) {
  value.struct_size = checked_struct_size(answer, "info");
  *answer = value;
}

}  // namespace ck
