#include "kernels/cpu/row_io.hpp"

#include <algorithm>
#include <cstdint>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/row_io.cpp"
#include <hwy/foreach_target.h>  // NOLINT(misc-header-include-cycle): it compiles this file once per target

#include "kernels/cpu/vector.hpp"

HWY_BEFORE_NAMESPACE();
namespace ck::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::Rebind<int32_t, Floats> words;
constexpr hn::Rebind<uint16_t, Floats> halves;

// A format reads and writes one vector of adjacent elements.
struct Fp32 {
  using Element = float;
  static Vector read(const float* from) { return hn::LoadU(floats, from); }
  static void write(Vector values, float* to) { hn::StoreU(values, floats, to); }
};

struct Bf16 {
  using Element = uint16_t;
  static constexpr uint32_t quiet_nan = 0x7FC0;

  static Vector read(const uint16_t* from) {
    return hn::BitCast(floats, hn::ShiftLeft<16>(hn::PromoteTo(words, hn::LoadU(halves, from))));
  }

  // Highway's own conversion truncates.
  static void write(Vector values, uint16_t* to) {
    const hn::RebindToUnsigned<Floats> bits;
    const auto exact = hn::BitCast(bits, values);
    const auto is_odd = hn::And(hn::ShiftRight<16>(exact), hn::Set(bits, 1));
    const auto nearest = hn::ShiftRight<16>(exact + hn::Set(bits, 0x7FFF) + is_odd);
    const auto half =
        hn::IfThenElse(hn::RebindMask(bits, hn::IsNaN(values)), hn::Set(bits, quiet_nan), nearest);
    hn::StoreU(hn::DemoteTo(halves, hn::BitCast(words, half)), halves, to);
  }
};

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_NEON
struct Fp16 {
  using Element = uint16_t;
  using Tag = hn::Rebind<hwy::float16_t, Floats>;

  static Vector read(const uint16_t* from) {
    return hn::PromoteTo(floats, hn::BitCast(Tag(), hn::LoadU(halves, from)));
  }

  static void write(Vector values, uint16_t* to) {
    hn::StoreU(hn::BitCast(halves, hn::DemoteTo(Tag(), values)), halves, to);
  }
};
#else
// Without the instructions, Highway's conversions truncate and lose infinities and NaN.
struct Fp16 {
  using Element = uint16_t;
  static constexpr int32_t infinity = 0x7C00;
  static constexpr int32_t quiet_nan = 0x7E00;
  static constexpr int32_t sign_bit = 0x8000;

  static Vector read(const uint16_t* from) {
    const auto half = hn::PromoteTo(words, hn::LoadU(halves, from));
    const auto size = hn::AndNot(hn::Set(words, sign_bit), half);
    const auto rebias = hn::IfThenElse(size < hn::Set(words, infinity), hn::Set(words, (127 - 15) << 23),
                                       hn::Set(words, (255 - 31) << 23));
    const Vector normal = hn::BitCast(floats, hn::ShiftLeft<13>(size) + rebias);
    const Vector subnormal = hn::ConvertTo(floats, size) * hn::Set(floats, 0x1p-24F);
    const Vector value =
        hn::IfThenElse(hn::RebindMask(floats, size < hn::Set(words, 0x400)), subnormal, normal);
    return hn::Or(value, hn::BitCast(floats, hn::ShiftLeft<16>(hn::Xor(half, size))));
  }

  // Adding a power of two 2^13 times as large makes the adder round to fp16's step, and count those steps.
  static void write(Vector values, uint16_t* to) {
    const Vector size = hn::Min(hn::Abs(values), hn::Set(floats, 0x1p16F));
    const Vector binade = hn::Max(hn::And(size, hn::Inf(floats)), hn::Set(floats, 0x1p-14F));
    const Vector rounder = binade * hn::Set(floats, 0x1p13F);
    const auto steps = hn::BitCast(words, size + rounder) - hn::BitCast(words, rounder);
    const auto exponent = hn::ShiftRight<13>(hn::BitCast(words, binade)) - hn::Set(words, (127 - 14) << 10);
    const auto half =
        hn::IfThenElse(hn::RebindMask(words, hn::IsNaN(values)), hn::Set(words, quiet_nan), exponent + steps);
    const auto sign = hn::And(hn::ShiftRight<16>(hn::BitCast(words, values)), hn::Set(words, sign_bit));
    hn::StoreU(hn::DemoteTo(halves, hn::Or(half, sign)), halves, to);
  }
};
#endif

// The channels that can be moved as whole vectors. The others go through a small buffer.
int adjacent_channels(const fmha::HeadTensor& tensor, int channels) {
  return tensor.channel_stride == 1 ? channels / lanes * lanes : 0;
}

// The rows of one head usually lie too far apart for the processor to foresee the next.
template <class Element>
HWY_INLINE void prefetch_later_row(const Element* row, const fmha::HeadTensor& tensor, int channels) {
  constexpr int64_t positions_ahead = 8;
  constexpr size_t most_bytes = 1024;  // by then, it has caught on
  const uintptr_t later =
      reinterpret_cast<uintptr_t>(row) + (positions_ahead * tensor.position_stride * sizeof(Element));
  for (size_t byte = 0; byte < std::min(channels * sizeof(Element), most_bytes); byte += line_bytes) {
    __builtin_prefetch(reinterpret_cast<const void*>(later + byte));
  }
}

template <class Format, bool Adds = false>
void read_rows(const fmha::HeadTensor from, const TokenRows rows, const Matrix to) {
  using Element = Format::Element;
  const int adjacent = adjacent_channels(from, to.columns);
  for (const auto [index, position, head] : rows) {
    const auto* source = from.row<const Element>(rows.batch, position, head);
    prefetch_later_row(source, from, adjacent);
    float* row = to.row(index);
    const auto put = [row](Vector values, int channel) HWY_ATTR {
      hn::Store(Adds ? values + hn::Load(floats, row + channel) : values, floats, row + channel);
    };
    for (int channel = 0; channel < adjacent; channel += lanes) put(Format::read(source + channel), channel);
    for (int channel = adjacent; channel < to.columns; channel += lanes) {
      Element gathered[lanes] = {};
      const int count = std::min(lanes, to.columns - channel);
      for (int i = 0; i < count; ++i) gathered[i] = source[(channel + i) * from.channel_stride];
      put(Format::read(gathered), channel);
    }
  }
}

template <class Format>
void write_rows(const Matrix from, const TokenRows rows, const fmha::HeadTensor to) {
  using Element = Format::Element;
  const int adjacent = adjacent_channels(to, from.columns);
  for (const auto [index, position, head] : rows) {
    const float* row = from.row(index);
    auto* target = to.row<Element>(rows.batch, position, head);
    prefetch_later_row(target, to, adjacent);
    for (int channel = 0; channel < adjacent; channel += lanes) {
      Format::write(hn::Load(floats, row + channel), target + channel);
    }
    for (int channel = adjacent; channel < from.columns; channel += lanes) {
      Element rounded[lanes];
      Format::write(hn::Load(floats, row + channel), rounded);
      const int count = std::min(lanes, from.columns - channel);
      for (int i = 0; i < count; ++i) target[(channel + i) * to.channel_stride] = rounded[i];
    }
  }
}

void load_rows(const fmha::HeadTensor& from, DataType dtype, const TokenRows& rows, const Matrix& to) {
  switch (dtype) {
    case DataType::fp16: read_rows<Fp16>(from, rows, to); break;
    case DataType::bf16: read_rows<Bf16>(from, rows, to); break;
    default: read_rows<Fp32>(from, rows, to);
  }
}

void add_rows(const fmha::HeadTensor& from, const TokenRows& rows, const Matrix& to) {
  read_rows<Fp32, true>(from, rows, to);
}

void store_rows(const Matrix& from, const TokenRows& rows, DataType dtype, const fmha::HeadTensor& to) {
  switch (dtype) {
    case DataType::fp16: write_rows<Fp16>(from, rows, to); break;
    case DataType::bf16: write_rows<Bf16>(from, rows, to); break;
    default: write_rows<Fp32>(from, rows, to);
  }
}

}  // namespace
}  // namespace ck::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ck::cpu {

HWY_EXPORT(load_rows);
HWY_EXPORT(add_rows);
HWY_EXPORT(store_rows);

void load_rows(const fmha::HeadTensor& from, DataType dtype, const TokenRows& rows, const Matrix& to) {
  HWY_DYNAMIC_DISPATCH(load_rows)(from, dtype, rows, to);
}

void add_rows(const fmha::HeadTensor& from, const TokenRows& rows, const Matrix& to) {
  HWY_DYNAMIC_DISPATCH(add_rows)(from, rows, to);
}

void store_rows(const Matrix& from, const TokenRows& rows, DataType dtype, const fmha::HeadTensor& to) {
  HWY_DYNAMIC_DISPATCH(store_rows)(from, rows, dtype, to);
}

}  // namespace ck::cpu
#endif
