// Turns a device's name into the device, or into a target that only plans.
#pragma once

#include <span>
#include <string_view>

#include "backends/device.hpp"

namespace ck {

struct Placement {
  std::string_view name;  // null-terminated and never freed
  Target target;
  Device* device = nullptr;  // null for a target

  // Throws for a target.
  [[nodiscard]] Device& real_device() const;
};

inline constexpr std::array<Backend, 2> gpu_backends{Backend::cuda, Backend::hip};

std::span<const Placement> known_targets();

// Takes "cpu", "cuda:N", "hip:N", a back end alone for its first device, a target, or "auto".
Placement find_placement(std::string_view name);

}  // namespace ck
