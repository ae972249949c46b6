// Owning C++ types over the C ABI. Failures throw ckplan::Error.
#pragma once

#include <ckplan/ckplan.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace ckplan {

class Error : public std::runtime_error {
 public:
  Error(ck_status status, const char* message) : std::runtime_error(message), status_(status) {}
  [[nodiscard]] ck_status status() const noexcept { return status_; }

 private:
  ck_status status_;
};

inline void check(ck_status status) {
  if (status != CK_OK) throw Error(status, ck_last_error());
}

// Memory on a device.
class Buffer {
 public:
  Buffer(const std::string& device, size_t bytes) : data_(nullptr, Free{device}), bytes_(bytes) {
    void* data = nullptr;
    check(ck_allocate(device.c_str(), bytes, &data));
    data_.reset(data);
  }

  [[nodiscard]] void* data() const noexcept { return data_.get(); }
  [[nodiscard]] size_t size() const noexcept { return bytes_; }
  void upload(const void* host, void* stream = nullptr) const {
    check(ck_copy(device(), data(), host, bytes_, stream));
  }
  void download(void* host, void* stream = nullptr) const {
    check(ck_copy(device(), host, data(), bytes_, stream));
  }

 private:
  struct Free {
    std::string device;
    void operator()(void* data) const noexcept { ck_free(device.c_str(), data); }
  };

  [[nodiscard]] const char* device() const noexcept { return data_.get_deleter().device.c_str(); }

  std::unique_ptr<void, Free> data_;
  size_t bytes_;
};

// Copying a Plan clones it.
class Plan {
 public:
  Plan(const std::string& op, const std::string& device, const std::vector<ck_attribute>& attributes) {
    check(ck_plan_create(op.c_str(), device.c_str(), attributes.data(), attributes.size(), &handle_));
  }
  Plan(const Plan& other) { check(ck_plan_clone(other.handle_, &handle_)); }
  Plan(Plan&& other) noexcept : handle_(std::exchange(other.handle_, 0)) {}
  Plan& operator=(Plan other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Plan() {
    if (handle_ != 0) ck_plan_destroy(handle_);
  }

  [[nodiscard]] ck_plan handle() const noexcept { return handle_; }
  [[nodiscard]] ck_plan_info info() const { return ask<ck_plan_info>(ck_plan_get_info); }
  [[nodiscard]] ck_launch_info launch(int32_t index) const {
    return ask<ck_launch_info>(ck_plan_get_launch, index);
  }
  [[nodiscard]] ck_tensor_info tensor(int32_t slot) const {
    return ask<ck_tensor_info>(ck_plan_get_tensor, slot);
  }
  [[nodiscard]] ck_scalar_info scalar(int32_t slot) const {
    return ask<ck_scalar_info>(ck_plan_get_scalar, slot);
  }
  [[nodiscard]] std::string json() const {
    const char* text = nullptr;
    check(ck_plan_json(handle_, &text));
    return text;
  }

  // NOLINTBEGIN(readability-make-member-function-const): they change the plan behind the handle
  void set_tensor(int32_t slot, const void* data) { check(ck_plan_set_tensor(handle_, slot, data)); }
  void set_integer(int32_t slot, int64_t value) { check(ck_plan_set_scalar_int(handle_, slot, value)); }
  void set_real(int32_t slot, double value) { check(ck_plan_set_scalar_real(handle_, slot, value)); }
  void set_workspace(void* data, size_t bytes) { check(ck_plan_set_workspace(handle_, data, bytes)); }

  // The result owns the memory.
  [[nodiscard]] std::shared_ptr<void> bind_scratch() {
    void* memory = nullptr;
    check(ck_plan_bind_scratch(handle_, &memory));
    return {memory, [device = info().device](void* data) { ck_free(device, data); }};
  }

  // Returns the report, in JSON.
  std::string tune(const ck_tune_options* options = nullptr, void* stream = nullptr) {
    const char* text = nullptr;
    check(ck_plan_tune(handle_, options, stream, &text));
    return text;
  }
  // NOLINTEND(readability-make-member-function-const)

  void execute(void* stream = nullptr) const { check(ck_plan_execute(handle_, stream)); }
  void execute_with(const ck_arguments& arguments, void* stream = nullptr) const {
    check(ck_plan_execute_with(handle_, &arguments, stream));
  }

 private:
  template <class Info, class Getter, class... Index>
  Info ask(Getter getter, Index... index) const {
    Info answer{};
    answer.struct_size = sizeof answer;
    check(getter(handle_, index..., &answer));
    return answer;
  }

  ck_plan handle_ = 0;
};

}  // namespace ckplan
