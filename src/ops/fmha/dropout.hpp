// Dropout's decisions. They depend on the seed, the offset and a score's coordinates alone, so both passes
// and every back end agree on them.
//
// Each query and each key gets a random odd 32-bit word, and a score is kept where the product of its two
// words is large enough. That is one multiplication a score, whichever way a kernel holds its tile.
#pragma once

#include <cstdint>

#include "base/host_device.hpp"

namespace ck::fmha {

// The words of one head of one sequence.
class HeadDropout {
 public:
  HeadDropout() = default;
  CK_HOST_DEVICE constexpr HeadDropout(uint64_t seed, uint64_t offset, int batch, int head) {
    const uint64_t coordinates = (uint64_t{static_cast<uint32_t>(batch)} << 32) | static_cast<uint32_t>(head);
    const uint64_t streams = scramble(scramble(scramble(seed) + offset) + coordinates);
    query_stream_ = static_cast<uint32_t>(streams);
    key_stream_ = static_cast<uint32_t>(streams >> 32);
  }

  [[nodiscard]] CK_HOST_DEVICE constexpr uint32_t query_word(int query) const {
    return word(query_stream_, query);
  }
  [[nodiscard]] CK_HOST_DEVICE constexpr uint32_t key_word(int key) const { return word(key_stream_, key); }

 private:
  // The output function of SplitMix64.
  CK_HOST_DEVICE static constexpr uint64_t scramble(uint64_t bits) {
    bits += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  // MurmurHash3's finaliser, on positions spread by the golden ratio.
  CK_HOST_DEVICE static constexpr uint32_t word(uint32_t stream, int position) {
    uint32_t bits = stream + (static_cast<uint32_t>(position) * 0x9e3779b9U);
    bits = (bits ^ (bits >> 16)) * 0x85ebca6bU;
    bits = (bits ^ (bits >> 13)) * 0xc2b2ae35U;
    return (bits ^ (bits >> 16)) | 1;
  }

  uint32_t query_stream_ = 0;
  uint32_t key_stream_ = 0;
};

// `Word` is a uint32_t or a vector of them.
template <class Word>
CK_HOST_DEVICE constexpr auto is_kept(Word query_word, Word key_word, Word threshold) {
  return threshold < query_word * key_word;
}

struct Dropout {
  bool is_on = false;
  uint32_t threshold = 0;  // 2^32 times the chance to drop
  float kept_scale = 1;    // RP_UNDROP
  uint64_t seed = 0;
  uint64_t offset = 0;
  // RNG_STATE, which takes the place of the two above.
  const int64_t* state = nullptr;
  int64_t state_stride = 0;

  [[nodiscard]] CK_HOST_DEVICE HeadDropout of_head(int batch, int head) const {
    if (state == nullptr) return {seed, offset, batch, head};
    return {static_cast<uint64_t>(state[0]), static_cast<uint64_t>(state[state_stride]), batch, head};
  }
};

}  // namespace ck::fmha
