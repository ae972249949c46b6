#include "dispatch/registry.hpp"

#include <algorithm>
#include <iterator>
#include <mutex>
#include <utility>

#include "base/fork_safe_mutex.hpp"

namespace ck {

Registry& Registry::instance() {
  // Never destroyed, so that other threads and finalizers can use it during exit.
  static auto& registry = *new Registry;
  return registry;
}

bool Registry::register_kernel(std::shared_ptr<const Kernel> kernel, int priority) {
  const std::scoped_lock lock(fork_safe_mutex<Registry>());
  Entry* twin = nullptr;
  for (Entry& entry : entries_) {
    if (entry.kernel->identifier() == kernel->identifier()) {
      twin = &entry;
    } else if (entry.kernel->name() == kernel->name()) {
      return false;
    }
  }
  if (twin != nullptr && twin->priority >= priority) return false;
  (twin != nullptr ? *twin : entries_.emplace_back()) = {std::move(kernel), priority};
  return true;
}

std::shared_ptr<const Kernel> Registry::lookup(std::string_view name) const {
  const std::vector<Entry> found =
      filter([&](const Kernel& kernel) { return kernel.identifier() == name || kernel.name() == name; });
  return found.empty() ? nullptr : found.front().kernel;
}

std::vector<Registry::Entry> Registry::filter(const std::function<bool(const Kernel&)>& keep) const {
  const std::scoped_lock lock(fork_safe_mutex<Registry>());
  std::vector<Entry> kept;
  std::ranges::copy_if(entries_, std::back_inserter(kept),
                       [&](const Entry& entry) { return keep(*entry.kernel); });
  return kept;
}

std::vector<Registry::Entry> Registry::entries() const {
  const std::scoped_lock lock(fork_safe_mutex<Registry>());
  return entries_;
}

size_t Registry::size() const {
  const std::scoped_lock lock(fork_safe_mutex<Registry>());
  return entries_.size();
}

void Registry::clear() {
  const std::scoped_lock lock(fork_safe_mutex<Registry>());
  entries_.clear();
}

}  // namespace ck
