#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "dispatch/kernel.hpp"

namespace ck {

// The kernels that a dispatcher chooses from. Thread-safe.
class Registry {
 public:
  struct Entry {
    std::shared_ptr<const Kernel> kernel;
    int priority = 0;
  };

  static Registry& instance();

  // Says whether it took the kernel. One with the same identifier is replaced only by a higher priority,
  // and a name that belongs to another identifier is never taken.
  bool register_kernel(std::shared_ptr<const Kernel> kernel, int priority = 0);

  // By identifier or by name; null if there is none.
  [[nodiscard]] std::shared_ptr<const Kernel> lookup(std::string_view name) const;

  // In the order of registration.
  [[nodiscard]] std::vector<Entry> filter(const std::function<bool(const Kernel&)>& keep) const;
  [[nodiscard]] std::vector<Entry> entries() const;
  [[nodiscard]] size_t size() const;
  void clear();

 private:
  std::vector<Entry> entries_;
};

}  // namespace ck
