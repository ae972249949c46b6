#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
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

  // The kernels of one op on one back end: by falling priority, and then in the order of registration.
  using Rivals = std::shared_ptr<const std::vector<Entry>>;

  static Registry& instance();

  // Says whether it took the kernel. One with the same identifier is replaced only by a higher priority
  // on the same back end, and a name that belongs to another identifier is never taken.
  bool register_kernel(std::shared_ptr<const Kernel> kernel, int priority = 0);

  // By identifier or by name; null if there is none.
  [[nodiscard]] std::shared_ptr<const Kernel> lookup(std::string_view name) const;

  [[nodiscard]] Rivals rivals(std::string_view op, Backend backend) const;

  // In the order of registration.
  [[nodiscard]] std::vector<Entry> filter(const std::function<bool(const Kernel&)>& keep) const;
  [[nodiscard]] std::vector<Entry> entries() const;
  [[nodiscard]] size_t size() const;
  void clear();

  // A list with each kernel's name, identifier, key and priority.
  [[nodiscard]] std::string export_json() const;

  // The names of the kernels that were turned away or replaced. A repeated refusal adds nothing.
  [[nodiscard]] std::vector<std::string> left_out() const;

 private:
  std::vector<Entry> entries_;
  mutable std::map<std::tuple<Backend, std::string>, Rivals, std::less<>> rivals_;  // that were asked for
  std::vector<std::shared_ptr<const Kernel>> left_out_;  // kept, since callers may hold on to their names
};

}  // namespace ck
