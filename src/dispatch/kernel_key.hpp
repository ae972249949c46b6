#pragma once

#include <string>

namespace ck {

struct Extent3 {
  int m = 1;
  int n = 1;
  int k = 1;
  bool operator==(const Extent3&) const = default;
};

// What tells one kernel from every other.
struct KernelKey {
  struct Signature {
    std::string op{};
    std::string types{};
    std::string layouts{};
    std::string epilogue{};
    bool operator==(const Signature&) const = default;
  };

  struct Algorithm {
    Extent3 tile_shape{};       // what a block computes in one step
    Extent3 wave_shape{};       // how many waves or warp groups lie along each axis
    Extent3 warp_tile_shape{};  // one matrix instruction
    int stages = 1;
    bool is_persistent = false;
    bool operator==(const Algorithm&) const = default;
  };

  Signature signature{};
  Algorithm algorithm{};
  std::string architecture{};

  // As in "fmha_fwd.bf16.d128.plain.sm_90.s2_128x128x128_2x1x1_64x128x16_pers". Different keys never share
  // one.
  [[nodiscard]] std::string encode_identifier() const;

  bool operator==(const KernelKey&) const = default;
};

}  // namespace ck
