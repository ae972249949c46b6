#include "mock_gpu/gpus.hpp"

#include <algorithm>
#include <cstdlib>
#include <mutex>

namespace ck::mock {
namespace {

struct Block {
  uintptr_t start = 0;
  size_t bytes = 0;
  int device = -1;
};

// Of a fixed size, so that the bookkeeping allocates nothing that a test could count or fail.
std::array<Block, 4096> blocks;
std::mutex blocks_mutex;

}  // namespace

State& state() {
  static State all;
  return all;
}

bool fails() {
  const int64_t number = state().calls.fetch_add(1, std::memory_order_relaxed);
  return number >= state().first_failure && number <= state().last_failure;
}

bool refuses_entry() { return fails() && (state().has_refused_entry = true); }

int& current_device() {
  thread_local int device = -1;
  return device;
}

GreenContext*& current_green_context() {
  thread_local GreenContext* context = nullptr;
  return context;
}

// A block has its pages to itself, as a GPU's has.
void* allocate(size_t bytes) {
  constexpr size_t page = 4096;
  const std::scoped_lock lock(blocks_mutex);
  Block* block = std::ranges::find(blocks, 0, &Block::start);
  void* data = nullptr;
  if (bytes > memory_bytes || block == blocks.end() || posix_memalign(&data, page, bytes + page) != 0)
    return nullptr;
  *block = {reinterpret_cast<uintptr_t>(data), bytes, std::max(current_device(), 0)};
  ++state().blocks;
  return data;
}

void release(void* data) {
  if (data == nullptr) return;
  const std::scoped_lock lock(blocks_mutex);
  Block* block = std::ranges::find(blocks, reinterpret_cast<uintptr_t>(data), &Block::start);
  if (block == blocks.end()) std::abort();
  *block = {};
  --state().blocks;
  std::free(data);
}

int owner_of(const void* data) {
  const std::scoped_lock lock(blocks_mutex);
  const Block* block = std::ranges::find_if(
      blocks, [&](const Block& each) { return reinterpret_cast<uintptr_t>(data) - each.start < each.bytes; });
  return block == blocks.end() ? -1 : block->device;
}

}  // namespace ck::mock
