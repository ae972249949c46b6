// A GPU behind a vendor's runtime. `Runtime` is cuda::Runtime or hip::Runtime, which give the same names.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "backends/entry.hpp"
#include "backends/event_stopwatch.hpp"
#include "backends/gpu_device.hpp"
#include "backends/known_pages.hpp"
#include "base/message.hpp"

namespace ck {

template <class Runtime>
class RuntimeDevice : public GpuDevice {
 public:
  // Every device that the runtime shows.
  template <class Opened = RuntimeDevice>
  static std::vector<GpuDevice*> open_all(ModuleContents compiled) {
    // Never destroyed, like the devices that refer to it.
    static const auto& contents = *new ModuleContents(std::move(compiled));
    const int count = Runtime::count_devices();
    std::vector<std::unique_ptr<RuntimeDevice>> opened(count);
    for (int index = 0; index < count; ++index) opened[index] = std::make_unique<Opened>(index, contents);
    std::vector<GpuDevice*> devices(count);
    for (int index = 0; index < count; ++index) devices[index] = opened[index].release();
    return devices;
  }

  RuntimeDevice(int index, const ModuleContents& contents)
      : name_(fmt::format("{}:{}", name_of(Runtime::backend), index)),
        index_(index),
        compiled_for_(contents.architectures),
        context_(index) {
    Runtime::check(Runtime::get_properties(&properties_, index), "reading the device's properties");
    architecture_ = Runtime::architecture_of(properties_);
    for (const EntryGroup& group : contents.groups) {
      if (!group.serves(architecture_)) continue;
      for (const Entry& entry : group.entries) kernels_[entry.name].entry = &entry;
    }
  }

  [[nodiscard]] const std::string& name() const override { return name_; }
  [[nodiscard]] std::string model() const override { return properties_.name; }
  [[nodiscard]] size_t memory_bytes() const override { return properties_.totalGlobalMem; }
  [[nodiscard]] Target target() const override {
    return {Runtime::backend, architecture_, properties_.multiProcessorCount};
  }
  [[nodiscard]] bool has_kernels() const override { return !kernels_.empty(); }
  [[nodiscard]] std::string_view compiled_for() const override { return compiled_for_; }

  void* allocate(size_t bytes) override {
    const auto scope = context_.enter();
    void* data = nullptr;
    Runtime::check(Runtime::allocate(&data, bytes), fmt::format("allocating {} bytes on {}", bytes, name_));
    return data;
  }

  void free(void* data) override {
    const auto scope = context_.enter();
    Runtime::check(Runtime::free(data), "freeing memory");
  }

  void copy(void* to, const void* from, size_t bytes, void* stream) override {
    const auto scope = context_.enter();
    refuse_capture(stream, "nothing can wait for it");
    if (to != from) {
      refuse_overlap(to, from, bytes);
      Runtime::check(Runtime::copy(to, from, bytes, Runtime::any_direction, typed(stream)), "copying");
    }
    synchronize(stream);
  }

  void synchronize(void* stream) override {
    const auto scope = context_.enter();
    refuse_capture(stream, "nothing can wait for it");
    Runtime::check(Runtime::synchronize(typed(stream)), "waiting for the stream");
  }

  void* borrow(size_t bytes, void* stream) override {
    const auto scope = context_.enter();
    if (is_capturing(stream)) {
      reject("the stream is capturing a graph, so the plan needs a workspace of {} bytes from the caller",
             bytes);
    }
    void* data = nullptr;
    Runtime::check(context_.allocate_in_order(&data, bytes, typed(stream)), "allocating the workspace");
    return data;
  }

  void give_back(void* data, void* stream) override {
    const auto scope = context_.enter();
    Runtime::check(Runtime::free_in_order(data, typed(stream)), "freeing the workspace");
  }

  std::string_view foreign_memory(const void* data, void* stream) override {
    if (reachable_.has(data)) return {};
    const auto scope = context_.enter();
    const Place place = Runtime::place_of(data, index_);
    if (place == Place::other_device) return "another device's memory";
    if (place == Place::unregistered && properties_.pageableMemoryAccess == 0) {
      // What a graph allocates is mapped only when it is launched.
      return is_capturing(stream) ? "" : "the host's memory, or none at all";
    }
    reachable_.add(data);
    return {};
  }

  std::unique_ptr<Stopwatch> make_stopwatch(void* stream) override {
    {
      // The stopwatch has a scope of its own, and scopes must end in the reverse of their order.
      const auto scope = context_.enter();
      refuse_capture(stream, "nothing can be timed on it");
    }
    return std::make_unique<EventStopwatch<Runtime>>(context_, typed(stream));
  }

  void launch(const Launch& launch, const void* argument, void* stream, Start start) override {
    const auto scope = context_.enter();
    const Entry& entry = prepared_entry(launch.kernel, scope);
    void* arguments[]{const_cast<void*>(argument)};
    Runtime::check(Runtime::launch(entry, launch, arguments, typed(stream), start), launch.kernel);
  }

  void encode(const tile::TensorMapLayout& layout, tile::TensorMap& map) override {
    const auto scope = context_.enter();
    Runtime::encode(layout, map);
  }

 private:
  struct KernelState {
    const Entry* entry = nullptr;
    std::once_flag prepared;
  };

  static auto typed(void* stream) { return static_cast<Runtime::Stream>(stream); }

  static bool is_capturing(void* stream) {
    auto capture = Runtime::not_capturing;
    Runtime::check(Runtime::get_capture(typed(stream), &capture), "asking about graph capture");
    return capture != Runtime::not_capturing;
  }

  // Waiting for such a stream would spoil the caller's capture.
  static void refuse_capture(void* stream, std::string_view consequence) {
    if (is_capturing(stream)) reject("the stream is capturing a graph, so {}", consequence);
  }

  // The runtimes leave the result undefined.
  static void refuse_overlap(const void* to, const void* from, size_t bytes) {
    const auto [low, high] =
        std::minmax({reinterpret_cast<uintptr_t>(to), reinterpret_cast<uintptr_t>(from)});
    if (high - low < bytes)
      reject("the source and the destination overlap, which a GPU's copy doesn't allow");
  }

  const Entry& prepared_entry(std::string_view kernel, const Runtime::Scope& scope) {
    const auto found = kernels_.find(kernel);
    if (found == kernels_.end()) fail(CK_ERROR_INTERNAL, "the module has no kernel {} for {}", kernel, name_);
    const Entry& entry = *found->second.entry;
    const auto prepare = [&] {
      Runtime::check(Runtime::set_attribute(entry.function, Runtime::max_shared_bytes,
                                            static_cast<int>(entry.shared_bytes)),
                     fmt::format("reserving {} bytes of shared memory for {}", entry.shared_bytes, kernel));
    };
    // Another context may have its own copy of the kernel, and a later one may get that context's address.
    if (scope.is_in_primary_context()) {
      std::call_once(found->second.prepared, prepare);
    } else {
      prepare();
    }
    return entry;
  }

  std::string name_;
  int index_;
  std::string_view compiled_for_;
  std::string architecture_;
  Runtime::Properties properties_{};
  Runtime::Context context_;
  std::unordered_map<std::string_view, KernelState> kernels_;
  KnownPages reachable_;
};

}  // namespace ck
