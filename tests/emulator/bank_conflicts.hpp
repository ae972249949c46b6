// How long the LDS of gfx90a and gfx942 takes over one instruction of a wave.
#pragma once

#include "emulator/machine.hpp"

namespace ck::emulator {

struct LdsInstruction {
  Access access = Access::load;
  uint32_t bytes = 0;  // per lane
  std::array<uint32_t, lanes> addresses{};
};

void count_cycles(const LdsInstruction& instruction, LdsCycles& cycles);

}  // namespace ck::emulator
