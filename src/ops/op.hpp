#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/attributes.hpp"
#include "base/problem.hpp"

namespace ck {

struct TensorDef {
  std::string_view name;
  std::string_view strides_attribute;
  std::string_view help;
};

struct ScalarDef {
  std::string_view name;
  ck_kind kind;
  std::string_view help;
};

// An op's schema and its planner.
struct Op {
  std::string_view name;
  std::string_view help;
  std::vector<AttributeDef> attributes;
  std::span<const TensorDef> tensors;  // by slot
  std::span<const ScalarDef> scalars;
  std::function<std::unique_ptr<Problem>(const Attributes&)> plan;
};

// Adds the attributes that every op has: each tensor's strides, `alignment` and `kernel`.
Op with_common_attributes(Op op);

// The planner's problem, with what is the same for all ops filled in and checked.
std::unique_ptr<Problem> plan_problem(const Op& op, Attributes attributes);

}  // namespace ck
