#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "backends/placement.hpp"
#include "base/attributes.hpp"
#include "base/problem.hpp"
#include "dispatch/kernel.hpp"
#include "dispatch/tuning_file.hpp"

namespace ck {

enum class ChosenBy : uint8_t { forced, tuned, cost_model };

// What ck_plan_create or ck_plan_tune works out. It never changes, so clones share it.
struct Blueprint {
  Placement placement{};
  std::shared_ptr<const Problem> asked{};    // as the caller described it
  Settings settings{};                       // that tuning added
  std::shared_ptr<const Problem> problem{};  // with those
  std::shared_ptr<const Kernel> kernel{};
  ChosenBy chosen_by = ChosenBy::cost_model;
  std::unique_ptr<const Schedule> schedule{};
  std::string cache_warning{};  // why the tuning cache, or its entry for this problem, was passed over

  // Only for a real device.
  [[nodiscard]] TuningKey tuning_key() const;
};

std::shared_ptr<const Blueprint> make_blueprint(std::string_view op_name, std::string_view device,
                                                std::span<const ck_attribute> given);

// The same problem on another kernel, with other settings. Null if the op or the kernel refuses.
std::shared_ptr<const Blueprint> make_variant(const Blueprint& original, const Winner& choice);

}  // namespace ck
