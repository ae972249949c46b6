// What tile/arch/emulator.hpp declares.
#include <algorithm>
#include <atomic>

#include "emulator/compute_unit.hpp"
#include "emulator/mfma_layout.hpp"

using ck::emulator::ComputeUnit;
using ck::emulator::Meeting;

namespace ck::tile {

int thread_index() { return static_cast<int>(ComputeUnit::current().thread()); }
std::array<uint32_t, 3> block_index() { return ComputeUnit::current().block(); }

void sync_block() {
  ComputeUnit::current().meet(Meeting::barrier, [] {});
}

float shuffle_xor(float value, int mask) {
  ComputeUnit& unit = ComputeUnit::current();
  unit.exchange.given[unit.lane()] = value;
  unit.meet(Meeting::shuffle, [&] { unit.exchange.shuffled = unit.exchange.given; });
  return unit.exchange.shuffled[(unit.lane() ^ mask) % warp_size];
}

bool any_lane(bool condition) {
  ComputeUnit& unit = ComputeUnit::current();
  unit.exchange.votes[unit.lane()] = condition;
  unit.meet(Meeting::vote,
            [&] { unit.exchange.any_vote = std::ranges::count(unit.exchange.votes, true) > 0; });
  return unit.exchange.any_vote;
}

void atomic_add(float* sum, float term) {
  emulator::check_global(sum, sizeof *sum);
  std::atomic_ref(*sum).fetch_add(term, std::memory_order_relaxed);
}

}  // namespace ck::tile

namespace ck::emulator {
namespace {

// The value of every pattern of 16 bits.
using Decoding = std::array<float, 1 << 16>;

template <class Element>
Decoding decoding_of(float least_magnitude) noexcept {
  Decoding values;
  for (uint32_t bits = 0; bits < values.size(); ++bits) {
    const float value = tile::unpack<Element>(bits).x;
    values[bits] = std::abs(value) < least_magnitude ? 0 : value;
  }
  return values;
}

// By whether denormals are flushed, and then by whether the type is bf16.
const Decoding decodings[2][2]{{decoding_of<tile::fp16>(0), decoding_of<tile::bf16>(0)},
                               {decoding_of<tile::fp16>(0x1p-14F), decoding_of<tile::bf16>(0x1p-126F)}};

// Left to itself, GCC vectorises this at a quarter of the speed.
void multiply(ComputeUnit::Exchange& exchange, size_t depth) {
  using Quad = float __attribute__((vector_size(16)));
  const auto b = std::bit_cast<std::array<std::array<Quad, 4>, 16>>(exchange.b);
  for (size_t row = 0; row < 16; ++row) {
    std::array<Quad, 4> sums{};
    for (size_t inner = 0; inner < depth; ++inner) {
      for (size_t quad = 0; quad < 4; ++quad) sums[quad] += exchange.a[row][inner] * b[inner][quad];
    }
    exchange.product[row] = std::bit_cast<std::array<float, 16>>(sums);
  }
}

void transpose(ComputeUnit::Matrix& matrix) {
  for (size_t row = 0; row < 16; ++row) {
    for (size_t column = 0; column < row; ++column) std::swap(matrix[row][column], matrix[column][row]);
  }
}

float& at(ComputeUnit::Matrix& matrix, Place place) { return matrix[place.row][place.column]; }

// Once each lane has placed its values of A and B.
void add_product(ComputeUnit& unit, std::array<float, 4>& d, size_t depth) {
  ComputeUnit::Exchange& exchange = unit.exchange;
  const unsigned lane = unit.lane();
  unit.meet(Meeting::matrix_product, [&] {
    multiply(exchange, depth);
    if (unit.launch().defect == Defect::transposed_sums) transpose(exchange.product);
  });
  for (unsigned value = 0; value < 4; ++value) d[value] += at(exchange.product, place_in_d(lane, value));
}

}  // namespace

void* shared_pointer(uint32_t address, uint32_t bytes, Access access) {
  return ComputeUnit::current().lds(address, bytes, access);
}

void check_global(const void* address, uint32_t bytes) {
  if (address == nullptr || (reinterpret_cast<uintptr_t>(address) & (bytes - 1)) != 0)
    ComputeUnit::current().fault("accesses global memory at a null or misaligned address");
}

void mfma(bool is_bf16, std::array<float, 4>& d, std::array<uint32_t, 2> a, std::array<uint32_t, 2> b) {
  ComputeUnit& unit = ComputeUnit::current();
  ComputeUnit::Exchange& exchange = unit.exchange;
  const unsigned lane = unit.lane();
  const Decoding& decoding = decodings[unit.launch().flushes_denormals ? 1 : 0][is_bf16 ? 1 : 0];
  for (unsigned value = 0; value < 4; ++value) {
    const unsigned shift = value % 2 * 16;
    at(exchange.a, place_in_a(lane, value)) = decoding[(a[value / 2] >> shift) & 0xffff];
    at(exchange.b, place_in_b(lane, value)) = decoding[(b[value / 2] >> shift) & 0xffff];
  }
  add_product(unit, d, 16);
}

}  // namespace ck::emulator

void ck::tile::mfma_fp32(std::array<float, 4>& d, float a, float b) {
  ComputeUnit& unit = ComputeUnit::current();
  emulator::at(unit.exchange.a, emulator::place_in_fp32_a(unit.lane())) = a;
  emulator::at(unit.exchange.b, emulator::place_in_fp32_b(unit.lane())) = b;
  emulator::add_product(unit, d, 4);
}
