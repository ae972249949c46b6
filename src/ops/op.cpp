#include "ops/op.hpp"

#include <bit>
#include <utility>

#include "base/message.hpp"

namespace ck {

Op with_common_attributes(Op op) {
  op.attributes.push_back({.name = "alignment",
                           .min = 1,
                           .max = 4096,
                           .fallback = 16,
                           .help = "bytes that every tensor's pointer is a multiple of"});
  op.attributes.push_back({.name = "kernel",
                           .kind = CK_KIND_WORD,
                           .derived = "the dispatcher's choice",
                           .help = "forces one kernel, by name or identifier"});
  for (const TensorDef& tensor : op.tensors) {
    op.attributes.push_back({.name = tensor.strides_attribute,
                             .kind = CK_KIND_LIST,
                             .derived = "contiguous",
                             .help = "the tensor's strides, in elements"});
  }
  return op;
}

std::unique_ptr<Problem> plan_problem(const Op& op, Attributes attributes) {
  std::unique_ptr<Problem> problem = op.plan(attributes);
  problem->op = op.name;
  problem->alignment = attributes.integer("alignment");
  problem->attributes = std::make_shared<const Attributes>(std::move(attributes));
  if (!std::has_single_bit(static_cast<uint64_t>(problem->alignment))) {
    reject("attribute 'alignment' is {}, but must be a power of two", problem->alignment);
  }
  for (const TensorSlot& slot : problem->tensors) {
    if (slot.use != CK_USE_UNUSED && slot.direction != CK_DIRECTION_IN) slot.desc.refuse_overlap(slot.name);
  }
  return problem;
}

}  // namespace ck
