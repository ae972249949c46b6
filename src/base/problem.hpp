// What a planner makes of the attributes, in the terms that all ops share.
#pragma once

#include <ckplan/ckplan.h>

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/tensor_desc.hpp"

namespace ck {

class Attributes;

struct TensorSlot {
  std::string_view name{};
  ck_use use = CK_USE_UNUSED;
  ck_direction direction = CK_DIRECTION_IN;
  TensorDesc desc{};
  int may_replace = -1;  // an input's slot, if this output may be written in its place
};

struct ScalarSlot {
  std::string_view name{};
  ck_use use = CK_USE_UNUSED;
  ck_kind kind = CK_KIND_INTEGER;
};

// The slot's kind says which field counts.
struct Scalar {
  int64_t integer = 0;
  double real = 0;
  bool operator==(const Scalar&) const = default;
};

// A fixed size lets an execution copy its scalars without allocating.
inline constexpr size_t max_scalar_slots = 16;
using Scalars = std::array<Scalar, max_scalar_slots>;

// Each op family derives its own, which its kernels cast back to.
class Problem {
 public:
  Problem() = default;
  Problem& operator=(const Problem&) = delete;
  virtual ~Problem() = default;

  // Stores a new value and what follows from it, or throws if it contradicts the plan.
  virtual void set_scalar(Scalars& values, int slot, Scalar value) const = 0;

  // Valid content for an int32 input of one axis, such as where sequences start, to time the problem on.
  [[nodiscard]] virtual std::vector<int32_t> sample_indices(int /*slot*/) const { return {}; }

  std::string_view op;
  std::shared_ptr<const Attributes> attributes;  // that it was planned from
  std::vector<TensorSlot> tensors;
  std::vector<ScalarSlot> scalars;
  Scalars initial_scalars{};
  int64_t alignment = 0;  // bytes, promised of every tensor's pointer
  double flops = 0;

 protected:
  Problem(const Problem&) = default;
};

// The highest slot in use, plus one.
template <class Slot>
int32_t required_count(const std::vector<Slot>& slots) {
  auto count = static_cast<int32_t>(slots.size());
  while (count > 0 && slots[count - 1].use == CK_USE_UNUSED) --count;
  return count;
}

// The checked arguments of one execution.
struct Bindings {
  std::span<void* const> tensors;
  const Scalars& scalars;
  void* workspace = nullptr;

  template <class Element = void>
  [[nodiscard]] Element* tensor(size_t slot) const {
    return slot < tensors.size() ? static_cast<Element*>(tensors[slot]) : nullptr;
  }
};

}  // namespace ck
