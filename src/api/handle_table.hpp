#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "base/fork_safe_mutex.hpp"
#include "base/message.hpp"

namespace ck {

// Hands out 64-bit names for shared objects: a generation above an index. Thread-safe. An object outlives
// its handle for as long as a call still uses it.
template <class Object>
class HandleTable {
 public:
  uint64_t insert(std::shared_ptr<Object> object) {
    const std::scoped_lock lock(fork_safe_mutex<HandleTable>());
    if (first_free_ == no_slot) {
      if (slots_.size() == no_slot) fail(CK_ERROR_OUT_OF_MEMORY, "every plan handle is in use");
      slots_.emplace_back();
      first_free_ = static_cast<uint32_t>(slots_.size() - 1);
    }
    const uint32_t index = std::exchange(first_free_, slots_[first_free_].next_free);
    slots_[index].object = std::move(object);
    return (uint64_t{slots_[index].generation} << 32) | index;
  }

  std::shared_ptr<Object> find(uint64_t handle) {
    const std::scoped_lock lock(fork_safe_mutex<HandleTable>());
    return live_slot(handle).object;
  }

  // Returns the object, so that it is destroyed outside the lock.
  std::shared_ptr<Object> erase(uint64_t handle) {
    const std::scoped_lock lock(fork_safe_mutex<HandleTable>());
    Slot& slot = live_slot(handle);
    // A slot that has used up its generations retires, so that no handle is ever valid twice.
    if (++slot.generation != 0) slot.next_free = std::exchange(first_free_, static_cast<uint32_t>(handle));
    return std::move(slot.object);
  }

 private:
  static constexpr uint32_t no_slot = std::numeric_limits<uint32_t>::max();

  struct Slot {
    std::shared_ptr<Object> object;
    uint32_t generation = 1;
    uint32_t next_free = no_slot;
  };

  Slot& live_slot(uint64_t handle) {
    if (handle == 0) fail(CK_ERROR_INVALID_HANDLE, "the plan handle is null (0)");
    const auto index = static_cast<uint32_t>(handle);
    const auto generation = static_cast<uint32_t>(handle >> 32);
    if (index < slots_.size() && generation != 0) {
      Slot& slot = slots_[index];
      if (generation == slot.generation && slot.object) return slot;
      if (generation < slot.generation) {
        fail(CK_ERROR_INVALID_HANDLE, "the plan handle {:#x} is stale: its plan was destroyed", handle);
      }
    }
    fail(CK_ERROR_INVALID_HANDLE, "the plan handle {:#x} did not come from ck_plan_create", handle);
  }

  std::vector<Slot> slots_;
  uint32_t first_free_ = no_slot;
};

}  // namespace ck
