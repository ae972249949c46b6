#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ck {

enum class Backend : uint8_t { cpu, cuda, hip };

inline constexpr std::array<std::string_view, 3> backend_names{"cpu", "cuda", "hip"};

constexpr std::string_view name_of(Backend backend) { return backend_names[static_cast<size_t>(backend)]; }

// All that planning needs to know of a device.
struct Target {
  Backend backend = Backend::cpu;
  std::string_view architecture;  // "cpu", "sm_90", "gfx942"
  int compute_units = 1;          // threads, on the CPU
  bool only_plans = false;        // whether it is a named architecture, with no device behind it
};

}  // namespace ck
