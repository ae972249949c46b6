// Made-up GPUs behind stand-ins for the CUDA and HIP runtimes. They hold every call to the vendors'
// documented limits and fail when told to, but run no kernel. Their memory is the host's.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#pragma GCC visibility push(default)
namespace ck::mock {

struct Model {
  int sm_version;
  const char* amd_architecture;
  int compute_units;
  bool reaches_host;  // so it takes any address, and a plan of any size can be executed on it
};

inline constexpr std::array<Model, 3> models{
    {{90, "gfx942", 132, false}, {90, "gfx942", 114, true}, {80, "gfx90a", 108, true}}};
inline constexpr const char* model_name = "Example GPU";
inline constexpr size_t memory_bytes = size_t{1} << 30;

// A share of a CUDA device, which a caller makes current or takes a stream from.
struct GreenContext {
  int device = 0;
  unsigned multiprocessors = 0;
  bool has_reserved_shared_memory = false;
  int launches = 0;
  int cooperative_launches = 0;
  int cluster_launches = 0;
};

// What a stream's handle points to.
struct Stream {
  bool is_capturing = false;
  GreenContext* context = nullptr;
};
inline bool is_capturing(const void* stream) {
  return stream != nullptr && static_cast<const Stream*>(stream)->is_capturing;
}

// What the runtimes say when they are asked for their devices.
enum class Machine : uint8_t { sound, without_gpus, with_an_old_driver };

struct State {
  Machine machine = Machine::sound;
  std::atomic<int64_t> calls = 0;
  int64_t first_failure = -1;  // the calls with these numbers fail for a lack of memory
  int64_t last_failure = -1;
  std::atomic<int> events = 0;  // that exist
  std::atomic<int> blocks = 0;  // of memory, that exist
  bool has_refused_entry = false;
};
State& state();

// Counts a call, and says whether it is to fail.
bool fails();

// The same for a call that makes a device current.
bool refuses_entry();

// The calling thread's; -1 for none.
int& current_device();

// The calling thread's, on its current device; null for that device's primary context.
GreenContext*& current_green_context();

// On the current device; null if there is no room.
void* allocate(size_t bytes);
void release(void* data);

// The device that the address was allocated on; -1 for none.
int owner_of(const void* data);

}  // namespace ck::mock
#pragma GCC visibility pop
