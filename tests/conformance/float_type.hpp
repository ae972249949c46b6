// The floating-point types, written apart from the library's own conversions.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace ck::test {

enum class FloatType : uint8_t { fp32, fp16, bf16 };

struct FloatTraits {
  const char* name;
  int64_t bytes;
  int fraction_bits;
  int lowest_exponent;
};

constexpr FloatTraits traits_of(FloatType type) {
  constexpr std::array<FloatTraits, 3> traits{
      {{"fp32", 4, 23, -126}, {"fp16", 2, 10, -14}, {"bf16", 2, 7, -126}}};
  return traits[static_cast<size_t>(type)];
}

// The distance from a number of this magnitude to the next one.
inline double rounding_step(FloatType type, double magnitude) {
  const FloatTraits traits = traits_of(type);
  return std::ldexp(1.0, std::max(std::ilogb(magnitude), traits.lowest_exponent) - traits.fraction_bits);
}

// To the nearest, and ties to even.
inline float round_to(FloatType type, float value) {
  if (type == FloatType::fp16) return static_cast<float>(static_cast<_Float16>(value));
  if (type == FloatType::fp32 || std::isnan(value)) return value;
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::bit_cast<float>((bits + 0x7fffU + ((bits >> 16U) & 1U)) & 0xffff0000U);
}

inline void store(FloatType type, float value, std::byte* to) {
  const auto put = [&](auto bits) { std::memcpy(to, &bits, sizeof bits); };
  switch (type) {
    case FloatType::fp32: put(value); break;
    case FloatType::fp16: put(static_cast<_Float16>(value)); break;
    case FloatType::bf16:
      put(static_cast<uint16_t>(std::bit_cast<uint32_t>(round_to(type, value)) >> 16U));
      break;
  }
}

inline float load(FloatType type, const std::byte* from) {
  const auto get = [&](auto bits) {
    std::memcpy(&bits, from, sizeof bits);
    return bits;
  };
  if (type == FloatType::fp16) return static_cast<float>(get(_Float16{}));
  if (type == FloatType::bf16) return std::bit_cast<float>(uint32_t{get(uint16_t{})} << 16U);
  return get(float{});
}

}  // namespace ck::test
