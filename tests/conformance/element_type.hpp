// The types of elements, written apart from the library's own conversions.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace ck::test {

enum class ElementType : uint8_t { fp32, fp16, bf16, uint8, int32, int64 };

struct ElementTraits {
  const char* name;
  int64_t bytes;
  int fraction_bits = 0;  // 0 for an integer
  int lowest_exponent = 0;
};

constexpr ElementTraits traits_of(ElementType type) {
  constexpr std::array<ElementTraits, 6> traits{{{"fp32", 4, 23, -126},
                                                 {"fp16", 2, 10, -14},
                                                 {"bf16", 2, 7, -126},
                                                 {"uint8", 1},
                                                 {"int32", 4},
                                                 {"int64", 8}}};
  return traits[static_cast<size_t>(type)];
}

// The distance from a number of this magnitude to the next one. Integers are never rounded.
inline double rounding_step(ElementType type, double magnitude) {
  const ElementTraits traits = traits_of(type);
  if (traits.fraction_bits == 0) return 0;
  return std::ldexp(1.0, std::max(std::ilogb(magnitude), traits.lowest_exponent) - traits.fraction_bits);
}

// To the nearest, and ties to even.
inline float round_to(ElementType type, float value) {
  if (type == ElementType::fp16) return static_cast<float>(static_cast<_Float16>(value));
  if (type != ElementType::bf16 || std::isnan(value)) return value;
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::bit_cast<float>((bits + 0x7fffU + ((bits >> 16U) & 1U)) & 0xffff0000U);
}

// A byte stands for NaN with all its bits set.
inline void store(ElementType type, double exact, std::byte* to) {
  const auto value = static_cast<float>(exact);
  const auto put = [&](auto bits) { std::memcpy(to, &bits, sizeof bits); };
  switch (type) {
    case ElementType::fp32: put(value); break;
    case ElementType::fp16: put(static_cast<_Float16>(value)); break;
    case ElementType::bf16:
      put(static_cast<uint16_t>(std::bit_cast<uint32_t>(round_to(type, value)) >> 16U));
      break;
    case ElementType::uint8: put(static_cast<uint8_t>(std::isnan(value) ? 0xff : value)); break;
    case ElementType::int32: put(static_cast<int32_t>(exact)); break;
    case ElementType::int64: put(static_cast<int64_t>(exact)); break;
  }
}

// Of the types that outputs have.
inline float load(ElementType type, const std::byte* from) {
  const auto get = [&](auto bits) {
    std::memcpy(&bits, from, sizeof bits);
    return bits;
  };
  if (type == ElementType::fp16) return static_cast<float>(get(_Float16{}));
  if (type == ElementType::bf16) return std::bit_cast<float>(uint32_t{get(uint16_t{})} << 16U);
  if (type == ElementType::uint8) return get(uint8_t{});
  return get(float{});
}

}  // namespace ck::test
