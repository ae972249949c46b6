// The tensors that a case has, with their types, shapes and layouts.
#pragma once

#include "conformance/attention/case.hpp"

namespace ck::test {

enum class Kind : uint8_t {
  queries,    // a row of channels for each query
  keys,       // and for each key
  statistic,  // a number for each query
  scores,     // a number for each query and key
  per_head,
  integers,  // a list, along the channel axis
};

// Group mode packs these.
constexpr bool is_per_token(Kind kind) { return kind <= Kind::statistic; }

// Those of all five ops.
std::vector<Slot> slots_of(const Case& problem);

const char* name_of(Slot slot);
Kind kind_of(const Case& problem, Slot slot);
ElementType type_of(const Case& problem, Slot slot);
Layout layout_of(const Case& problem, Slot slot);
Axes shape_of(const Case& problem, Slot slot);

// The shape of the host's values: a long batch without features repeats its first few sequences.
Axes distinct_shape(const Case& problem, Slot slot);

// The axes that the library knows the tensor by, in its order.
std::vector<Axis> axes_of(const Case& problem, Slot slot);

}  // namespace ck::test
