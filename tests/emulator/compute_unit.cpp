#include "emulator/compute_unit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <numeric>
#include <random>

namespace ck::emulator {

LdsCycles ComputeUnit::run_block(const KernelLaunch& launch, std::array<uint32_t, 3> block) {
  current_ = this;
  launch_ = &launch;
  block_ = block;
  lds_cycles_ = {};
  std::fill_n(lds_.begin(), launch.shared_bytes, 0xff);  // NaN in every type
  start_fibers(launch.block_size);

  std::vector<unsigned> waves(launch.block_size / lanes);
  std::iota(waves.begin(), waves.end(), 0);
  std::seed_seq seed(block.begin(), block.end());
  std::minstd_rand random(seed);
  for (size_t ended = 0; ended < waves.size();) {
    std::ranges::shuffle(waves, random);
    for (const unsigned wave : waves) ended += run_wave(wave) == Meeting::exit ? 1 : 0;
    if (ended != 0 && ended != waves.size()) throw Fault("some waves ended while others wait at a barrier");
  }
  return lds_cycles_;
}

Meeting ComputeUnit::run_wave(unsigned wave) {
  switch_to(wave * lanes);
  if (fault_) std::rethrow_exception(fault_);
  return meeting_;
}

// A fiber lives as long as the unit, and runs its thread of one block after the other.
void ComputeUnit::start_fibers(unsigned count) {
  const auto run_threads = [this](boost::context::fiber&& left) {
    fibers_[previous_].swap(left);
    try {
      for (;;) {
        launch_->kernel(launch_->arguments);
        meet(Meeting::exit, [] {});
      }
    } catch (const Fault&) {
      fault_ = std::current_exception();
    }
    previous_ = std::exchange(running_, scheduler);
    return std::move(fibers_[scheduler]);
  };
  for (unsigned thread = 0; thread < count; ++thread) {
    if (fibers_[thread]) continue;
    // Stacks of one size would all compete for the same sets of the host's cache.
    const size_t stack_bytes = (256 << 10) + (thread % 16 * 256);
    fibers_[thread] = {std::allocator_arg, boost::context::fixedsize_stack(stack_bytes), run_threads};
  }
}

void ComputeUnit::fault(std::string_view what) const {
  throw Fault(
      fmt::format("thread {} of block ({}, {}, {}) {}", running_, block_[0], block_[1], block_[2], what));
}

void ComputeUnit::refuse_lds(uint32_t address, uint32_t bytes) const {
  fault(fmt::format("accesses {} bytes at LDS address {}, which is misaligned or beyond the block's {} bytes",
                    bytes, address, launch_->shared_bytes));
}

// The n-th access of every lane is one instruction.
void ComputeUnit::note_lds(uint32_t address, uint32_t bytes, Access access) {
  if (lane() == 0) lds_instructions_.push_back({access, bytes, {}});
  const size_t index = lds_instructions_of_lane_++;
  if (index >= lds_instructions_.size() || lds_instructions_[index].bytes != bytes)
    fault("makes an access to LDS that lane 0 doesn't");
  lds_instructions_[index].addresses[lane()] = address;
}

void ComputeUnit::end_lds_turn() {
  if (std::exchange(lds_instructions_of_lane_, 0) != lds_instructions_.size())
    fault("leaves out an access to LDS that lane 0 makes");
  if (lane() + 1 < lanes) return;
  for (const LdsInstruction& instruction : lds_instructions_) count_cycles(instruction, lds_cycles_);
  lds_instructions_.clear();
}

LdsCycles run_grid(const KernelLaunch& launch) {
  const int64_t columns = launch.grid[0];
  const int64_t rows = launch.grid[1];
  int64_t needed = 0;
  int64_t lost = 0;
  std::atomic_flag has_failed;
  std::exception_ptr first_fault;
#pragma omp parallel for schedule(dynamic) reduction(+ : needed, lost)
  for (int64_t index = 0; index < columns * rows * launch.grid[2]; ++index) {
    if (has_failed.test()) continue;
    thread_local auto unit = std::make_unique<ComputeUnit>();
    try {
      const LdsCycles cycles = unit->run_block(
          launch, {static_cast<uint32_t>(index % columns), static_cast<uint32_t>(index / columns % rows),
                   static_cast<uint32_t>(index / columns / rows)});
      needed += cycles.needed;
      lost += cycles.lost;
    } catch (const Fault&) {
      if (!has_failed.test_and_set()) first_fault = std::current_exception();
    }
    if (has_failed.test()) unit = std::make_unique<ComputeUnit>();
  }
  if (first_fault) std::rethrow_exception(first_fault);
  return {needed, lost};
}

}  // namespace ck::emulator
