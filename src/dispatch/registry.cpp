#include "dispatch/registry.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <mutex>
#include <utility>

#include "base/fork_safe_mutex.hpp"
#include "dispatch/json.hpp"

namespace ck {

Registry& Registry::instance() {
  // Never destroyed, so that other threads and finalizers can use it during exit.
  static auto& registry = *new Registry;
  return registry;
}

bool Registry::register_kernel(std::shared_ptr<const Kernel> kernel, int priority) {
  const std::scoped_lock lock(fork_safe_mutex<Registry>());
  rivals_.clear();
  const auto twin = std::ranges::find_if(
      entries_, [&](const Entry& entry) { return entry.kernel->identifier() == kernel->identifier(); });
  const auto namesake = std::ranges::find_if(
      entries_, [&](const Entry& entry) { return entry.kernel->name() == kernel->name(); });
  const bool name_is_free = namesake == entries_.end() || namesake == twin;
  if (name_is_free && twin == entries_.end()) {
    entries_.push_back({std::move(kernel), priority});
    return true;
  }
  if (name_is_free && priority > twin->priority && kernel->backend() == twin->kernel->backend()) {
    left_out_.push_back(twin->kernel);
    *twin = {std::move(kernel), priority};
    return true;
  }
  const auto is_repeat = [&](const auto& other) {
    return other->name() == kernel->name() && other->identifier() == kernel->identifier();
  };
  if (std::ranges::none_of(left_out_, is_repeat)) left_out_.push_back(std::move(kernel));
  return false;
}

std::shared_ptr<const Kernel> Registry::lookup(std::string_view name) const {
  const std::scoped_lock lock(fork_safe_mutex<Registry>());
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return entry.kernel->identifier() == name || entry.kernel->name() == name;
  });
  return found == entries_.end() ? nullptr : found->kernel;
}

Registry::Rivals Registry::rivals(std::string_view op, Backend backend) const {
  const std::scoped_lock lock(fork_safe_mutex<Registry>());
  if (const auto known = rivals_.find(std::tuple(backend, op)); known != rivals_.end()) return known->second;
  const auto list = std::make_shared<std::vector<Entry>>();
  for (const Entry& entry : entries_) {
    if (entry.kernel->is_for(op, backend))
      list->insert(std::ranges::upper_bound(*list, entry.priority, std::greater(), &Entry::priority), entry);
  }
  rivals_.emplace(std::tuple(backend, op), list);
  return list;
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
  rivals_.clear();
  left_out_.clear();
}

std::string Registry::export_json() const {
  const auto extent = [](Extent3 shape) { return Json::list(std::array{shape.m, shape.n, shape.k}); };
  Json::List list;
  for (const auto& [kernel, priority] : entries()) {
    const auto& [signature, algorithm, architecture] = kernel->key();
    list.push_back({{"name", kernel->name()},
                    {"identifier", kernel->identifier()},
                    {"op", signature.op},
                    {"backend", name_of(kernel->backend())},
                    {"architecture", architecture},
                    {"types", signature.types},
                    {"layouts", signature.layouts},
                    {"epilogue", signature.epilogue},
                    {"tile_shape", extent(algorithm.tile_shape)},
                    {"wave_shape", extent(algorithm.wave_shape)},
                    {"warp_tile_shape", extent(algorithm.warp_tile_shape)},
                    {"stages", algorithm.stages},
                    {"persistent", algorithm.is_persistent},
                    {"priority", priority}});
  }
  return Json(std::move(list)).compact();
}

std::vector<std::string> Registry::left_out() const {
  const std::scoped_lock lock(fork_safe_mutex<Registry>());
  std::vector<std::string> names;
  std::ranges::transform(left_out_, std::back_inserter(names), &Kernel::name);
  return names;
}

}  // namespace ck
