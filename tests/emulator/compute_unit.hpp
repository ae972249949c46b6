// Runs one block at a time on one thread of the host, with a fiber for each of the block's threads.
//
// A wave runs alone from one barrier to the next, which is the worst case for a kernel that lacks one, and
// the order of the waves is drawn anew each time. Its lanes take turns from one meeting point to the next.
#pragma once

#include <boost/context/fiber.hpp>
#include <exception>
#include <utility>

#include "emulator/bank_conflicts.hpp"

namespace ck::emulator {

enum class Meeting : uint8_t { shuffle, vote, matrix_product, barrier, exit };

class ComputeUnit {
 public:
  // After a Fault the unit is of no further use.
  LdsCycles run_block(const KernelLaunch& launch, std::array<uint32_t, 3> block);

  // The rest is for the thread that is running.
  static ComputeUnit& current() { return *current_; }
  [[nodiscard]] const KernelLaunch& launch() const { return *launch_; }
  [[nodiscard]] std::array<uint32_t, 3> block() const { return block_; }
  [[nodiscard]] unsigned thread() const { return running_; }
  [[nodiscard]] unsigned lane() const { return running_ % lanes; }

  // Returns when all lanes of the wave have come. The last one calls `act` first.
  template <class Act>
  void meet(Meeting meeting, Act act) {
    if (lane() == 0) meeting_ = meeting;
    if (meeting != meeting_) fault("is at another shuffle, vote, product, barrier or exit than lane 0");
    if (launch_->counts_lds_cycles) end_lds_turn();
    unsigned next = running_ + 1;
    if (next % lanes == 0) {
      act();
      next = waits_for_block(meeting) ? scheduler : next - lanes;
    }
    switch_to(next);
  }

  void* lds(uint32_t address, uint32_t bytes, Access access) {
    if (uint64_t{address} + bytes > launch_->shared_bytes || (address & (bytes - 1)) != 0)
      refuse_lds(address, bytes);
    if (launch_->counts_lds_cycles) note_lds(address, bytes, access);
    return &lds_[address];
  }

  [[noreturn]] void fault(std::string_view what) const;

  // What the lanes bring to a meeting and take from it.
  using Matrix = std::array<std::array<float, 16>, 16>;
  struct Exchange {
    std::array<float, lanes> given, shuffled;
    std::array<bool, lanes> votes;
    bool any_vote;
    Matrix a, b, product;
  } exchange{};

 private:
  static constexpr unsigned scheduler = max_block_size;

  [[nodiscard]] bool waits_for_block(Meeting meeting) const {
    return meeting == Meeting::exit ||
           (meeting == Meeting::barrier && launch_->defect != Defect::no_barriers);
  }

  // The fiber that is resumed files away the one that it came from.
  void switch_to(unsigned next) {
    previous_ = std::exchange(running_, next);
    boost::context::fiber left = std::move(fibers_[next]).resume();
    fibers_[previous_].swap(left);
  }

  void start_fibers(unsigned count);
  Meeting run_wave(unsigned wave);
  [[noreturn]] void refuse_lds(uint32_t address, uint32_t bytes) const;
  void note_lds(uint32_t address, uint32_t bytes, Access access);
  void end_lds_turn();

  [[gnu::tls_model("initial-exec")]] static inline thread_local ComputeUnit* current_ = nullptr;

  const KernelLaunch* launch_ = nullptr;
  std::array<uint32_t, 3> block_{};
  unsigned running_ = scheduler;
  unsigned previous_ = scheduler;
  Meeting meeting_ = Meeting::exit;
  std::exception_ptr fault_;
  std::vector<LdsInstruction> lds_instructions_;  // since the wave's last meeting
  size_t lds_instructions_of_lane_ = 0;
  LdsCycles lds_cycles_;
  alignas(16) std::array<uint8_t, lds_bytes> lds_{};
  std::array<boost::context::fiber, max_block_size + 1> fibers_;
};

}  // namespace ck::emulator
