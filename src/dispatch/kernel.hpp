#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/problem.hpp"
#include "base/target.hpp"
#include "dispatch/kernel_key.hpp"
#include "dispatch/launch.hpp"

namespace ck {

class Device;

// How one kernel runs one problem on one target. It is worked out once, and may refer to both.
class Schedule {
 public:
  Schedule() = default;
  Schedule(const Schedule&) = delete;
  Schedule& operator=(const Schedule&) = delete;
  virtual ~Schedule() = default;

  // Called from any number of threads at once.
  virtual void run(const Bindings& bindings, Device& device, void* stream) const = 0;

  std::vector<Launch> launches;  // the main one, then the others in the order in which they run
  size_t workspace_bytes = 0;
};

// Why a kernel can't take a problem; empty if it can.
using Refusal = std::optional<std::string>;

// A kernel's description. It is plain C++, so that any machine can plan for any target.
class Kernel {
 public:
  Kernel(std::string name, Backend backend, KernelKey key)
      : name_(std::move(name)),
        backend_(backend),
        key_(std::move(key)),
        identifier_(key_.encode_identifier()) {}
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  virtual ~Kernel() = default;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] Backend backend() const { return backend_; }
  [[nodiscard]] const KernelKey& key() const { return key_; }
  [[nodiscard]] const std::string& identifier() const { return identifier_; }
  [[nodiscard]] bool is_for(std::string_view op, Backend backend) const {
    return backend_ == backend && key_.signature.op == op;
  }

  // The problem is of the key's op and the target of this back end.
  [[nodiscard]] virtual Refusal refusal(const Problem& problem, const Target& target) const = 0;
  [[nodiscard]] bool supports(const Problem& problem, const Target& target) const {
    return !refusal(problem, target);
  }

  // The rest are asked only about what the kernel doesn't refuse. Costs are estimated microseconds.
  [[nodiscard]] virtual double cost(const Problem& problem, const Target& target) const = 0;
  // Never above the cost. Where that takes a search, this spares it when a rival is far ahead.
  [[nodiscard]] virtual double least_cost(const Problem& /*problem*/, const Target& /*target*/) const {
    return 0;
  }
  [[nodiscard]] virtual std::unique_ptr<Schedule> schedule(const Problem& problem,
                                                           const Target& target) const = 0;

 private:
  std::string name_;
  Backend backend_;
  KernelKey key_;
  std::string identifier_;
};

}  // namespace ck
