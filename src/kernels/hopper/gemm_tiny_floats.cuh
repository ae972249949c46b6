// Terms in bf16 end at 2^-133, so fp32 values below 2^-110 lose bits to them. A tile whose sums might show
// that is summed again in passes, which take those values apart from the others and magnify them.
#pragma once

#include <algorithm>
#include <cmath>

#include "tile/warp_group/register_tile.cuh"

namespace ck::hopper::direct_gemm {

inline constexpr float least_ordinary = 0x1p-110F;

// Of the values that one thread has split.
class Extremes {
 public:
  CK_DEVICE void note(float value) {
    least_ = std::min(least_, rank_of(value));
    most_ = fmaxf(most_, fabsf(value));
  }

  [[nodiscard]] CK_DEVICE bool has_tiny() const { return least_ < rank_of(least_ordinary); }
  [[nodiscard]] CK_DEVICE bool has_huge() const { return most_ > 0x1p40F; }

 private:
  // Grows with the magnitude, but puts zero last.
  CK_DEVICE static uint32_t rank_of(float value) { return (2 * __float_as_uint(value)) - 1; }

  uint32_t least_ = ~0U;
  float most_ = 0;
};

// What a pass makes of an operand's values. A NaN stays one.
struct Sieve {
  float tiny_factor;
  float ordinary_factor;
  bool is_for_infinities;  // of other values it then keeps just the sign, so small that their products are 0

  CK_DEVICE float operator()(float value) const {
    const float most = is_for_infinities ? 0x1p-100F : INFINITY;
    const float kept = value * (fabsf(value) < least_ordinary ? tiny_factor : ordinary_factor);
    const float finite = fabsf(kept) > most ? copysignf(most, kept) : kept;
    if (fabsf(value) == INFINITY) return is_for_infinities ? value : 0;
    return finite;
  }
};

// The passes through a tile's K. The first takes all values as they are, and is nearly always the only one.
class TilePasses {
 public:
  [[nodiscard]] CK_DEVICE bool is_first() const { return left_ == 0; }
  [[nodiscard]] CK_DEVICE Sieve sieve_of_a() const { return sieve(tiny_a); }
  [[nodiscard]] CK_DEVICE Sieve sieve_of_b() const { return sieve(tiny_b); }

  // The factor of this pass's sums.
  [[nodiscard]] CK_DEVICE float weight() const { return is_at(tiny_a | tiny_b) ? 1 / magnifier : 1; }

  // The whole block calls this after each pass, each warp with its own rows.
  template <int Side>
  CK_DEVICE void advance(tile::Accumulator<Side>& sums, const Extremes& a, const Extremes& b, int rows,
                         int columns, int depth) {
    const bool has_tiny = in_any_thread(a.has_tiny() || b.has_tiny());
    if (!is_first()) {
      left_ &= left_ - 1;
    } else if (has_tiny) {
      const bool has_huge = in_any_thread(a.has_huge() || b.has_huge());
      // Without a huge factor a product has lost 2^-93 at most, which is below the last bit of a larger sum.
      const float least_sound = 0x1p-69F * static_cast<float>(depth);
      float least = INFINITY;
      const uint32_t used = tile::columns_between(0, columns);
      sums.fill_outside({{tile::row_in_warp(0) < rows ? used : 0, tile::row_in_warp(1) < rows ? used : 0}},
                        least);
      sums.for_each([&](float sum, int /*row*/, int /*column*/) { least = fminf(least, fabsf(sum)); });
      if (!in_any_thread(has_huge || least < least_sound)) return;
      left_ = ordinary | (has_huge ? infinities : 0);
      left_ |= in_any_thread(a.has_tiny()) ? tiny_a : 0;
      left_ |= in_any_thread(b.has_tiny()) ? tiny_b : 0;
      sums.clear();
    }
  }

 private:
  enum Pass : uint8_t { ordinary = 1, tiny_a = 2, tiny_b = 4, infinities = 8 };
  static constexpr float magnifier = 0x1p64F;

  // Unless the compiler knows that all lanes agree, it gives up the scalar registers in the main loop.
  CK_DEVICE static bool in_any_thread(bool condition) {
    return tile::uniform(__syncthreads_or(condition ? 1 : 0)) != 0;
  }

  [[nodiscard]] CK_DEVICE bool is_at(uint32_t passes) const { return (left_ & -left_ & passes) != 0; }

  [[nodiscard]] CK_DEVICE Sieve sieve(Pass own) const {
    return {is_at(own | infinities) ? magnifier : 0, is_at(own) ? 0.0F : 1.0F, is_at(infinities)};
  }

  uint32_t left_ = 0;  // the lowest bit is the present one
};

}  // namespace ck::hopper::direct_gemm
