#pragma once

#include <ckplan/ckplan.hpp>
#include <cmath>
#include <string>
#include <vector>

#include "support/attribute_list.hpp"
#include "support/refusal.hpp"

namespace ck::test {

using ckplan::Plan;

inline constexpr const char* small_problem = "dtype=fp32 batch=2 nhead_q=2 seqlen_q=70 seqlen_k=70 hdim_q=8 ";

inline Outcome outcome(ck_status status) { return {status, status == CK_OK ? "" : ck_last_error()}; }

inline Plan make_plan(const std::string& changes = "", const char* op = "fmha_fwd",
                      const char* device = "cpu") {
  return {op, device, AttributeList(small_problem + changes).attributes()};
}

// A refusal must leave the handle as it was.
inline Outcome try_create(const char* op, const char* device, const std::vector<ck_attribute>& attributes) {
  constexpr ck_plan before = 77;
  ck_plan plan = before;
  const Outcome result = outcome(ck_plan_create(op, device, attributes.data(), attributes.size(), &plan));
  if (result.status == CK_OK) {
    ck_plan_destroy(plan);
  } else {
    CHECK(plan == before);
  }
  return result;
}

inline Outcome try_plan(const std::string& changes, const char* op = "fmha_fwd", const char* device = "cpu") {
  return try_create(op, device, AttributeList(small_problem + changes).attributes());
}

// Host buffers for every tensor of a plan. Each starts with a pattern of its own.
class Tensors {
 public:
  explicit Tensors(const Plan& plan) {
    for (int32_t slot = 0; slot < plan.info().required_tensors; ++slot) {
      const ck_tensor_info info = plan.tensor(slot);
      std::vector<float>& values = values_.emplace_back(info.rank == 0 ? 0 : info.shape[0] * info.strides[0]);
      for (size_t at = 0; at < values.size(); ++at)
        values[at] = std::sin(static_cast<float>((at * 7) + slot));
      pointers_.push_back(values.empty() ? nullptr : values.data());
    }
  }
  Tensors(const Tensors&) = delete;
  Tensors& operator=(const Tensors&) = delete;

  [[nodiscard]] std::vector<float>& operator[](int32_t slot) { return values_[slot]; }
  [[nodiscard]] std::vector<void*>& pointers() { return pointers_; }

  [[nodiscard]] ck_arguments arguments() const {
    return {sizeof(ck_arguments), pointers_.data(), pointers_.size(), nullptr, 0, nullptr, 0};
  }

  void bind_to(Plan& plan) const {
    for (int32_t slot = 0; slot < std::ssize(pointers_); ++slot) plan.set_tensor(slot, pointers_[slot]);
  }

  bool operator==(const Tensors& other) const { return values_ == other.values_; }

 private:
  std::vector<std::vector<float>> values_;
  std::vector<void*> pointers_;
};

// Whether `tensors` hold what one execution of `plan` leaves in fresh ones.
inline bool hold_result_of(const Plan& plan, const Tensors& tensors) {
  const Tensors fresh(plan);
  plan.execute_with(fresh.arguments());
  return tensors == fresh;
}

inline bool are_untouched(const Plan& plan, const Tensors& tensors) { return tensors == Tensors(plan); }

}  // namespace ck::test
