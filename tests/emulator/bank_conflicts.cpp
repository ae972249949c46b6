#include "emulator/bank_conflicts.hpp"

#include <algorithm>

namespace ck::emulator {
namespace {

constexpr uint32_t banks = 32;
constexpr uint32_t bank_bytes = 4;

// A wave is served in phases, each of as many lanes as could fill the banks. They are neighbours, except
// in a load of 16 bytes, whose phases are the lanes 0-3 with 20-23, 4-7 with 16-19, 8-11 with 28-31,
// 12-15 with 24-27, and the same in the upper half.
uint32_t phase_of(uint32_t lane, uint32_t words_per_lane, Access access) {
  if (words_per_lane < 4 || access == Access::store) return lane / (banks / words_per_lane);
  const uint32_t quad = lane % 32 / 4;
  return (lane / 32 * 4) + (quad < 4 ? quad : (quad - 4) ^ 1);
}

// Lanes that name the same word share it. A bank's different words take a cycle each.
int64_t cycles_for(std::vector<uint32_t>& words) {
  std::ranges::sort(words);
  words.erase(std::ranges::unique(words).begin(), words.end());
  std::array<int64_t, banks> queue{};
  for (const uint32_t word : words) ++queue[word % banks];
  return std::ranges::max(queue);
}

}  // namespace

void count_cycles(const LdsInstruction& instruction, LdsCycles& cycles) {
  const uint32_t words_per_lane = std::max(instruction.bytes / bank_bytes, 1U);
  std::vector<std::vector<uint32_t>> phases(lanes * words_per_lane / banks);
  for (uint32_t lane = 0; lane < lanes; ++lane) {
    for (uint32_t word = 0; word < words_per_lane; ++word) {
      phases[phase_of(lane, words_per_lane, instruction.access)].push_back(
          (instruction.addresses[lane] / bank_bytes) + word);
    }
  }
  for (std::vector<uint32_t>& words : phases) {
    cycles.needed += 1;
    cycles.lost += cycles_for(words) - 1;
  }
}

}  // namespace ck::emulator
