// Which element of its matrices v_mfma_f32_16x16x16 (D += A B) finds in a lane's four values, by AMD's
// tables. The kernels know nothing of this file.
#pragma once

namespace ck::emulator {

struct Place {
  unsigned row;
  unsigned column;
};

// The values of A and B are the low and the high half of one register, and then of the next.
constexpr Place place_in_a(unsigned lane, unsigned value) { return {lane % 16, (4 * (lane / 16)) + value}; }
constexpr Place place_in_b(unsigned lane, unsigned value) { return {(4 * (lane / 16)) + value, lane % 16}; }
constexpr Place place_in_d(unsigned lane, unsigned value) { return {(4 * (lane / 16)) + value, lane % 16}; }

// v_mfma_f32_16x16x4_f32 has one value of A and of B in each lane, and the same D.
constexpr Place place_in_fp32_a(unsigned lane) { return {lane % 16, lane / 16}; }
constexpr Place place_in_fp32_b(unsigned lane) { return {lane / 16, lane % 16}; }

}  // namespace ck::emulator
