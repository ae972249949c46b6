#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "dispatch/kernel.hpp"
#include "dispatch/registry.hpp"

namespace ck {

// Kernels that go before all others, by name or identifier. Either may be empty.
struct Preference {
  std::string_view forced{};  // this one or none
  std::string_view tuned{};   // passed over if it is gone or refuses
};

// Picks a problem's kernel: the forced one, else the tuned one, else the highest priority, else the lowest
// cost.
class Dispatcher {
 public:
  struct Candidate {
    std::shared_ptr<const Kernel> kernel;
    int priority = 0;
    Refusal refusal;
    double cost = 0;
  };

  Dispatcher(const Registry& registry, const Target& target) : registry_(registry), target_(target) {}

  // Every kernel of the problem's op and the target's back end: the best first, those that refuse last.
  [[nodiscard]] std::vector<Candidate> rank(const Problem& problem) const;

  // Why the kernel of this name or identifier can't run the problem; empty if it can.
  [[nodiscard]] Refusal objection(const Problem& problem, std::string_view name) const;

  // Null if none takes the problem.
  [[nodiscard]] std::shared_ptr<const Kernel> select_kernel(const Problem& problem,
                                                            Preference preference = {}) const;

  // The same, but it throws, with the reasons, if there is none.
  [[nodiscard]] std::shared_ptr<const Kernel> require_kernel(const Problem& problem,
                                                             Preference preference = {}) const;

 private:
  // The first of rank(), without asking those that can't be it. Null if all refuse.
  [[nodiscard]] std::shared_ptr<const Kernel> find_best(const Problem& problem) const;
  [[nodiscard]] bool is_relevant(const Kernel& kernel, const Problem& problem) const;
  [[noreturn]] void report_forced_kernel(const Problem& problem, std::string_view name) const;
  [[noreturn]] void report_no_kernel(const Problem& problem) const;

  const Registry& registry_;
  Target target_;
};

}  // namespace ck
