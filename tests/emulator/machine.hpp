// The emulated hardware, and what tests can see of it.
#pragma once

#include <hip/hip_runtime_api.h>

#include <array>
#include <cstdint>
#include <stdexcept>
#include <vector>

#include "tile/arch/emulator.hpp"

namespace ck::emulator {

inline constexpr int lanes = tile::warp_size;
inline constexpr uint32_t max_block_size = 1024;
inline constexpr uint32_t lds_bytes = 65536;  // the least of the three architectures

// A kernel did what the hardware forbids or leaves undefined.
class Fault : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Breaks the machine on purpose, so that a sound kernel behaves like one with that mistake.
enum class Defect : uint8_t { none, no_barriers, transposed_sums };

struct KernelLaunch {
  Kernel kernel = nullptr;
  const void* arguments = nullptr;
  std::array<uint32_t, 3> grid{};
  uint32_t block_size = 0;
  uint32_t shared_bytes = 0;
  int device = 0;
  hipStream_t stream = nullptr;
  bool flushes_denormals = false;  // as gfx90a's matrix instructions do to their operands
  Defect defect = Defect::none;
  bool counts_lds_cycles = false;
};

struct LdsCycles {
  int64_t needed = 0;  // without any conflict
  int64_t lost = 0;    // to bank conflicts
};

// Runs every block, several at a time. Throws the first Fault.
LdsCycles run_grid(const KernelLaunch& launch);

// While one exists, the launches of its thread are recorded in it, and their cycles of LDS are counted.
class Recorder {
 public:
  Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  std::vector<KernelLaunch> launches;
  LdsCycles lds_cycles;
  int workspaces_held = 0;
  const char* launch_refusal = nullptr;  // if set, every launch fails with this cause
};

}  // namespace ck::emulator
