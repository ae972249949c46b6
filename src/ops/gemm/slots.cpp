#include "ops/gemm/slots.hpp"

#include <deque>
#include <mutex>
#include <string>
#include <utility>

#include "base/fork_safe_mutex.hpp"
#include "base/message.hpp"

namespace ck::gemm {
namespace {

// "A0", "B0", "E0", "A1" and so on. Callers may keep a slot's name for good, so these are never freed.
std::string_view listed_slot_name(size_t slot) {
  const std::scoped_lock lock(fork_safe_mutex<TensorSlot>());
  static auto& names = *new std::deque<std::string>;
  for (size_t next = names.size(); next <= slot; ++next) {
    names.push_back(
        fmt::format("{}{}", gemm_tensor_defs[next % slots_per_group].name, next / slots_per_group));
  }
  return names[slot];
}

// All that the attributes say of A, B or E.
class OperandPlanner {
 public:
  OperandPlanner(const Problem& problem, const Attributes& attributes, ck_gemm_tensor slot)
      : slot_(slot),
        dtype_(slot == CK_GEMM_E ? problem.out_dtype : problem.dtype),
        strides_(attributes.list(def().strides_attribute)) {
    if (slot != CK_GEMM_E) read_layout(attributes, slot == CK_GEMM_A ? "a_layout" : "b_layout");
    if (problem.form == Form::list && !strides_.empty() && strides_.size() != 2 * problem.shapes.size()) {
      reject("{} has {} entries, but needs 2 for each of the {} groups", def().strides_attribute,
             strides_.size(), problem.count);
    }
  }

  // `batch` is the length of a leading axis, if there is to be one.
  [[nodiscard]] TensorSlot plan(const Product& sizes, std::optional<int64_t> batch, size_t group = 0,
                                bool is_listed = false) const {
    std::vector<int64_t> shape{slot_ == CK_GEMM_B ? sizes.k : sizes.m,
                               slot_ == CK_GEMM_A ? sizes.k : sizes.n};
    if (batch) shape.insert(shape.begin(), *batch);
    const auto strides = is_listed && !strides_.empty() ? strides_.subspan(2 * group, 2) : strides_;
    TensorDesc desc = TensorDesc::make(def().name, dtype_, shape, strides);
    if (is_column_major_) {
      desc.strides[desc.rank - 2] = 1;
      desc.strides[desc.rank - 1] = desc.shape[desc.rank - 2];
    }
    if (slot_ == CK_GEMM_E) desc.refuse_overlap(def().name);
    return {.name = is_listed ? listed_slot_name((slots_per_group * group) + slot_) : def().name,
            .use = CK_USE_REQUIRED,
            .direction = slot_ == CK_GEMM_E ? CK_DIRECTION_OUT : CK_DIRECTION_IN,
            .desc = desc};
  }

 private:
  [[nodiscard]] const TensorDef& def() const { return gemm_tensor_defs[slot_]; }

  void read_layout(const Attributes& attributes, std::string_view name) {
    if (attributes.has(name) && !strides_.empty()) {
      reject("{} and {} both say where {} lies: give one of them", name, def().strides_attribute, def().name);
    }
    is_column_major_ = attributes.choice<Layout>(name) == Layout::col;
  }

  ck_gemm_tensor slot_;
  DataType dtype_;
  std::span<const int64_t> strides_;
  bool is_column_major_ = false;
};

std::optional<int64_t> leading_axis(const Problem& problem, const Attributes& attributes,
                                    ck_gemm_tensor slot) {
  const bool has_one = problem.form == Form::batched
                           ? attributes.has("batch")
                           : slot == (problem.form == Form::ragged_m ? CK_GEMM_B : CK_GEMM_E);
  return has_one ? std::optional<int64_t>(problem.count) : std::nullopt;
}

TensorSlot plan_input(const TensorDef& def, const Attributes& attributes, bool is_used, DataType dtype,
                      std::span<const int64_t> shape) {
  if (!is_used) return {.name = def.name};
  return {.name = def.name,
          .use = CK_USE_REQUIRED,
          .desc = TensorDesc::make(def.name, dtype, shape, attributes.list(def.strides_attribute))};
}

void add_epilogue_slots(const Problem& problem, const Attributes& attributes,
                        std::vector<TensorSlot>& slots) {
  const TensorDesc e = slots[CK_GEMM_E].desc;
  slots.push_back(
      plan_input(gemm_tensor_defs[CK_GEMM_C], attributes, problem.has_c, e.dtype, e.used_shape()));
  slots.push_back(plan_input(gemm_tensor_defs[CK_GEMM_BIAS], attributes, problem.has_bias, problem.bias_dtype,
                             e.used_shape().last(1)));
  if (problem.has_c && slots[CK_GEMM_C].desc.strides == e.strides) slots[CK_GEMM_E].may_replace = CK_GEMM_C;
}

}  // namespace

std::vector<TensorSlot> plan_tensors(const Problem& problem, const Attributes& attributes) {
  const std::array<OperandPlanner, slots_per_group> operands{
      {{problem, attributes, CK_GEMM_A}, {problem, attributes, CK_GEMM_B}, {problem, attributes, CK_GEMM_E}}};
  std::vector<TensorSlot> slots;
  if (problem.form == Form::list) {
    for (size_t group = 0; group < problem.shapes.size(); ++group) {
      try {
        for (const auto& operand : operands)
          slots.push_back(operand.plan(problem.shapes[group], {}, group, true));
      } catch (const Error& error) {
        reject("group {}: {}", group, error.what());
      }
    }
    return slots;
  }
  for (const ck_gemm_tensor slot : {CK_GEMM_A, CK_GEMM_B, CK_GEMM_E}) {
    slots.push_back(operands[slot].plan(problem.shapes[0], leading_axis(problem, attributes, slot)));
  }
  if (problem.is_ragged()) {
    slots.push_back(plan_input(grouped_tensor_defs[CK_GROUPED_GEMM_OFFSETS], attributes, true,
                               DataType::int32, std::array{int64_t{problem.count}}));
  } else {
    add_epilogue_slots(problem, attributes, slots);
  }
  return slots;
}

}  // namespace ck::gemm
