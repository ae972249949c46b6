// The exported functions. They check pointers and turn exceptions into statuses, and hold no other logic.
#include <ckplan/ckplan.h>
#include <pthread.h>

#include <array>
#include <cstdio>
#include <memory>
#include <new>
#include <string>
#include <vector>

#include "api/caller_struct.hpp"
#include "api/describe.hpp"
#include "api/handle_table.hpp"
#include "api/own_kernel.hpp"
#include "api/plan.hpp"
#include "kernels/builtin.hpp"
#include "version.hpp"

namespace {

using ck::not_null;

constexpr size_t max_attributes = 65536;

// No destructor and no allocation, so it works in a finalizer and when memory has run out.
thread_local std::array<char, 2048> last_error{};

ck_status report(ck_status status, const char* message) noexcept {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return status;
}

template <class Body>
ck_status guarded(Body body) noexcept {
  try {
    body();
    return CK_OK;
  } catch (const ck::Error& error) {
    return report(error.status(), error.what());
  } catch (const std::bad_alloc&) {
    return report(CK_ERROR_OUT_OF_MEMORY, "the host is out of memory");
  } catch (const std::exception& error) {
    return report(CK_ERROR_INTERNAL, error.what());
  }
}

ck::HandleTable<ck::Plan>& plans() {
  // Never destroyed, so that a finalizer can destroy a plan during exit.
  static auto& table = *new ck::HandleTable<ck::Plan>;
  return table;
}

template <class Body>
ck_status with_plan(ck_plan plan, Body body) noexcept {
  return guarded([&] { body(*plans().find(plan)); });
}

template <class Body>
ck_status with_device(const char* device, Body body) noexcept {
  return guarded([&] { body(ck::find_placement(not_null(device, "device")).real_device()); });
}

// The calling thread's own string. A thread_local one would be gone before the finalizers at exit run.
std::string& kept_json() {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    const auto destroy = [](void* text) { delete static_cast<std::string*>(text); };
    if (pthread_key_create(&made, destroy) != 0) throw std::bad_alloc();
    return made;
  }();
  if (void* kept = pthread_getspecific(key)) return *static_cast<std::string*>(kept);
  auto fresh = std::make_unique<std::string>();
  if (pthread_setspecific(key, fresh.get()) != 0) throw std::bad_alloc();
  return *fresh.release();
}

void answer_with_json(const char** json, std::string text) {
  not_null(json, "json");
  *json = (kept_json() = std::move(text)).c_str();
}

std::vector<ck_attribute> read_attributes(const ck_attribute* attributes, size_t count) {
  if (count > max_attributes)
    ck::reject("attribute_count is {}, but must be at most {}", count, max_attributes);
  std::vector<ck_attribute> given(count);
  for (size_t index = 0; index < count; ++index)
    given[index] = ck::element_of(attributes, index, "attributes");
  return given;
}

}  // namespace

const char* ck_version(void) { return ck::version; }

uint32_t ck_abi_version(void) { return CK_ABI_VERSION; }

const char* ck_status_name(ck_status status) {
  switch (status) {
    case CK_OK: return "CK_OK";
    case CK_ERROR_INVALID_ARGUMENT: return "CK_ERROR_INVALID_ARGUMENT";
    case CK_ERROR_INVALID_HANDLE: return "CK_ERROR_INVALID_HANDLE";
    case CK_ERROR_UNSUPPORTED: return "CK_ERROR_UNSUPPORTED";
    case CK_ERROR_UNBOUND_SLOT: return "CK_ERROR_UNBOUND_SLOT";
    case CK_ERROR_NO_DEVICE: return "CK_ERROR_NO_DEVICE";
    case CK_ERROR_OUT_OF_MEMORY: return "CK_ERROR_OUT_OF_MEMORY";
    case CK_ERROR_RUNTIME: return "CK_ERROR_RUNTIME";
    case CK_ERROR_INTERNAL: return "CK_ERROR_INTERNAL";
  }
  return "unknown status";
}

const char* ck_last_error(void) { return last_error.data(); }

ck_status ck_devices_json(const char** json) {
  return guarded([&] { answer_with_json(json, ck::describe_devices()); });
}

ck_status ck_ops_json(const char** json) {
  return guarded([&] { answer_with_json(json, ck::describe_ops()); });
}

ck_status ck_kernels_json(const char** json) {
  return guarded([&] { answer_with_json(json, ck::process_registry().export_json()); });
}

ck_status ck_register_kernel(const ck_kernel* kernel) {
  return guarded([&] { ck::register_own_kernel(ck::process_registry(), kernel); });
}

ck_status ck_plan_create(const char* op, const char* device, const ck_attribute* attributes,
                         size_t attribute_count, ck_plan* plan) {
  return guarded([&] {
    not_null(plan, "plan");
    *plan = plans().insert(std::make_shared<ck::Plan>(not_null(op, "op"), not_null(device, "device"),
                                                      read_attributes(attributes, attribute_count)));
  });
}

ck_status ck_plan_clone(ck_plan plan, ck_plan* clone) {
  return with_plan(plan, [&](const ck::Plan& found) {
    not_null(clone, "clone");
    auto copy = std::make_shared<ck::Plan>(found);
    copy->set_workspace(nullptr, 0);
    *clone = plans().insert(std::move(copy));
  });
}

ck_status ck_plan_destroy(ck_plan plan) {
  return guarded([&] { plans().erase(plan); });
}

ck_status ck_plan_get_info(ck_plan plan, ck_plan_info* info) {
  return with_plan(plan, [&](const ck::Plan& found) { ck::answer_into(info, found.info()); });
}

ck_status ck_plan_get_launch(ck_plan plan, int32_t index, ck_launch_info* info) {
  return with_plan(plan, [&](const ck::Plan& found) { ck::answer_into(info, found.launch_info(index)); });
}

ck_status ck_plan_get_tensor(ck_plan plan, int32_t slot, ck_tensor_info* info) {
  return with_plan(plan, [&](const ck::Plan& found) { ck::answer_into(info, found.tensor_info(slot)); });
}

ck_status ck_plan_get_scalar(ck_plan plan, int32_t slot, ck_scalar_info* info) {
  return with_plan(plan, [&](const ck::Plan& found) { ck::answer_into(info, found.scalar_info(slot)); });
}

ck_status ck_plan_json(ck_plan plan, const char** json) {
  return with_plan(plan, [&](const ck::Plan& found) { answer_with_json(json, ck::describe_plan(found)); });
}

ck_status ck_plan_set_tensor(ck_plan plan, int32_t slot, const void* data) {
  // The pointer is const so that inputs need no cast. Only outputs are written.
  return with_plan(plan, [&](ck::Plan& found) { found.set_tensor(slot, const_cast<void*>(data)); });
}

ck_status ck_plan_set_scalar_int(ck_plan plan, int32_t slot, int64_t value) {
  return with_plan(
      plan, [&](ck::Plan& found) { found.set_scalar({sizeof(ck_scalar), slot, CK_KIND_INTEGER, value, 0}); });
}

ck_status ck_plan_set_scalar_real(ck_plan plan, int32_t slot, double value) {
  return with_plan(
      plan, [&](ck::Plan& found) { found.set_scalar({sizeof(ck_scalar), slot, CK_KIND_REAL, 0, value}); });
}

ck_status ck_plan_set_workspace(ck_plan plan, void* workspace, size_t bytes) {
  return with_plan(plan, [&](ck::Plan& found) { found.set_workspace(workspace, bytes); });
}

ck_status ck_plan_execute(ck_plan plan, void* stream) {
  return with_plan(plan, [&](const ck::Plan& found) { found.execute(stream); });
}

ck_status ck_plan_execute_with(ck_plan plan, const ck_arguments* arguments, void* stream) {
  return with_plan(plan, [&](const ck::Plan& found) {
    ck::checked_struct_size(arguments, "arguments");
    found.execute_with(*arguments, stream);
  });
}

ck_status ck_plan_bind_scratch(ck_plan plan, void** memory) {
  return with_plan(plan, [&](ck::Plan& found) {
    not_null(memory, "memory");
    *memory = found.bind_scratch();
  });
}

ck_status ck_plan_tune(ck_plan plan, const ck_tune_options* options, void* stream, const char** json) {
  return with_plan(plan, [&](ck::Plan& found) {
    not_null(json, "json");
    if (options != nullptr) ck::checked_struct_size(options, "options");
    const ck::Tuning tuning =
        ck::tune(found.blueprint(), options != nullptr ? *options : ck_tune_options{}, stream);
    answer_with_json(json, ck::describe_tuning(tuning));
    found.switch_to(tuning.trials[tuning.winner].blueprint);
  });
}

ck_status ck_allocate(const char* device, size_t bytes, void** data) {
  return with_device(device, [&](ck::Device& found) {
    not_null(data, "data");
    *data = bytes == 0 ? nullptr : found.allocate(bytes);
  });
}

ck_status ck_free(const char* device, void* data) {
  return with_device(device, [&](ck::Device& found) { found.free(data); });
}

ck_status ck_copy(const char* device, void* to, const void* from, size_t bytes, void* stream) {
  return with_device(device, [&](ck::Device& found) {
    if (bytes > 0) found.copy(not_null(to, "the destination"), not_null(from, "the source"), bytes, stream);
  });
}

ck_status ck_synchronize(const char* device, void* stream) {
  return with_device(device, [&](ck::Device& found) { found.synchronize(stream); });
}
