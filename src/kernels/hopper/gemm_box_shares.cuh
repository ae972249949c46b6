// A thread's share of the box of 64 x 64 elements that its warp group takes from global memory, at any
// strides and alignment, through registers to shared memory.
#pragma once

#include <array>
#include <bit>

#include "kernels/hopper/gemm_instances.hpp"
#include "kernels/hopper/gemm_tiny_floats.cuh"
#include "ops/gemm/arguments.hpp"
#include "tile/arch/sm80.cuh"
#include "tile/arch/sm90_bf16.cuh"
#include "tile/arch/sm90_global.cuh"
#include "tile/warp_group/shared_tile.cuh"

namespace ck::hopper::direct_gemm {

// Walks through K. Boxes keep their layout: lines are whichever of rows and columns are closer to contiguous.
template <class Stored>
class BoxWalk {
 public:
  // The columns of `operand` run through K.
  CK_DEVICE BoxWalk(const gemm::Matrix& operand, Range rows, Range depth)
      : sums_across_lines_(std::abs(operand.row_stride) < std::abs(operand.column_stride)),
        corner_(operand.at<Stored>(rows.begin, depth.begin)),
        line_stride_(sums_across_lines_ ? operand.column_stride : operand.row_stride),
        element_stride_(sums_across_lines_ ? operand.row_stride : operand.column_stride),
        lines_(sums_across_lines_ ? depth.size() : rows.size()),
        length_(sums_across_lines_ ? rows.size() : depth.size()),
        is_aligned_(element_stride_ == 1 && line_stride_ % chunk_size == 0 &&
                    reinterpret_cast<uintptr_t>(corner_) % sizeof(uint4) == 0) {}

  [[nodiscard]] CK_DEVICE bool sums_across_lines() const { return sums_across_lines_; }

 protected:
  static constexpr int side = step_depth;
  static constexpr int chunk_size = sizeof(uint4) / sizeof(Stored);
  static constexpr int words = 32;  // that a thread holds

  // A thread has `Width` neighbours in each pass over the lines.
  template <int Width>
  struct Passes {
    static constexpr int threads_per_line = side / Width;
    static constexpr int lines = tile::warp_group_size / threads_per_line;
    static constexpr int count = side / lines;

    CK_DEVICE static int own_line() { return static_cast<int>(threadIdx.x / threads_per_line % lines); }
    CK_DEVICE static int own_place() { return static_cast<int>(threadIdx.x % threads_per_line) * Width; }

    // In a panel of 16-bit elements.
    CK_DEVICE static uint32_t own_offset(int pass) {
      const int line = own_line() + (pass * lines % 8);
      return (((pass * lines / 8 * 8) + line) * tile::panel_row_bytes) +
             ((2 * own_place()) ^ (line % 8 * 16));
    }
  };

  // Starts to load the next box, with zeros past the operand's edges: in chunks of 16 bytes where it can, and
  // else an element to a word.
  template <int Width>
  CK_DEVICE void load_next() {
    tile::pin_address(corner_);
    used_lines_ = length_ > 0 ? lines_ : 0;
    holds_chunks_ = is_aligned_ && (length_ >= side || length_ % chunk_size == 0);
    if (holds_chunks_) {
      for_each_pass<chunk_size>([&](int pass, const Stored* from, int elements) {
        const auto chunk = std::bit_cast<std::array<uint32_t, 4>>(tile::load_chunk_if(elements > 0, from));
        static_for<4>([&](int i) { words_[(4 * pass) + i] = chunk[i]; });
      });
    } else {
      for_each_pass<Width>([&](int pass, const Stored* from, int elements) {
        static_for<Width>([&](int i) {
          words_[(Width * pass) + i] = tile::load_bits_if(i < elements, from + (i * element_stride_));
        });
      });
    }
    corner_ += side * (sums_across_lines_ ? line_stride_ : element_stride_);
    lines_ -= sums_across_lines_ ? side : 0;
    length_ -= sums_across_lines_ ? 0 : side;
  }

  // Calls f(pass) on the loaded box. It leaves out each 16 lines past the edge, which no result depends on.
  template <int Width, class Function>
  CK_DEVICE void for_each_used_pass(Function f) const {
    constexpr int passes = 16 / Passes<Width>::lines;
    static_for<side / 16>([&](int run) {
      if (16 * run < used_lines_) static_for<passes>([&](int pass) { f((run * passes) + pass); });
    });
  }

  uint32_t words_[words]{};
  bool holds_chunks_ = false;

 private:
  // Calls f(pass, this thread's first element, how many exist from there on).
  template <int Width, class Function>
  CK_DEVICE void for_each_pass(Function f) const {
    using Own = Passes<Width>;
    const Stored* from = corner_ + (Own::own_line() * line_stride_) + (Own::own_place() * element_stride_);
    const int lines = lines_ - Own::own_line();
    static_for<Own::count>([&](int pass) {
      f(pass, from, pass * Own::lines < lines ? length_ - Own::own_place() : 0);
      from += Own::lines * line_stride_;
    });
  }

  bool sums_across_lines_;
  const Stored* corner_;  // of the next box
  int64_t line_stride_;
  int64_t element_stride_;
  int lines_;  // these two from that corner to the edges
  int length_;
  bool is_aligned_;
  int used_lines_ = 0;
};

// Of fp16 or bf16, which is its own only term.
class NarrowShare : public BoxWalk<uint16_t> {
 public:
  static constexpr int terms = 1;
  using BoxWalk::BoxWalk;

  CK_DEVICE void load() { load_next<2>(); }

  CK_DEVICE void store(uint32_t panel, int /*term_bytes*/) const {
    if (holds_chunks_) {
      for_each_used_pass<chunk_size>([&](int pass) {
        const uint32_t* own = &words_[4 * pass];
        tile::store_shared(panel + Passes<chunk_size>::own_offset(pass),
                           uint4{own[0], own[1], own[2], own[3]});
      });
    } else {
      for_each_used_pass<2>([&](int pass) {
        tile::store_shared(panel + Passes<2>::own_offset(pass),
                           __byte_perm(words_[2 * pass], words_[(2 * pass) + 1], 0x5410));
      });
    }
  }
};

// The terms of two values, the largest first. Each is the nearest bf16 to what those before it leave.
//
// An infinity would meet the other operand's later terms, which may be 0 or of either sign. So it becomes the
// last term, which meets only the first, and its own first keeps just the sign.
CK_DEVICE std::array<uint32_t, 3> terms_of(float low, float high) {
  const auto take_off = [&](uint32_t pair) {
    const float2 taken = tile::unpack<tile::bf16>(pair);
    low -= taken.x;
    high -= taken.y;
  };
  constexpr uint32_t top_bits_of_exponents = 0x40004000;
  const uint32_t first = tile::pack_finite_bf16(low, high);
  take_off(first);
  const uint32_t rest = tile::pack<tile::bf16>(low, high);
  const uint32_t infinite = tile::infinite_bf16_halves(rest);
  take_off(rest & ~infinite);
  return {first & ~(infinite & top_bits_of_exponents), rest & ~infinite, tile::pack<tile::bf16>(low, high)};
}

// Of fp32, which from 2^-110 up is exactly the sum of three terms in bf16. Each has a panel of its own.
class FloatShare : public BoxWalk<float> {
 public:
  static constexpr int terms = 3;
  using BoxWalk::BoxWalk;

  CK_DEVICE void load() { load_next<chunk_size>(); }

  CK_DEVICE void sift(const Sieve& sieve) {
    static_for<words>([&](int i) { words_[i] = __float_as_uint(sieve(__uint_as_float(words_[i]))); });
  }

  CK_DEVICE void store(uint32_t first_panel, int term_bytes) {
    for_each_used_pass<chunk_size>([&](int pass) {
      const auto value = [&](int i) { return __uint_as_float(words_[(chunk_size * pass) + i]); };
      static_for<chunk_size>([&](int i) { extremes_.note(value(i)); });
      const auto low = terms_of(value(0), value(1));
      const auto high = terms_of(value(2), value(3));
      static_for<terms>([&](int term) {
        tile::store_shared(first_panel + (term * term_bytes) + Passes<chunk_size>::own_offset(pass),
                           uint2{low[term], high[term]});
      });
    });
  }

  [[nodiscard]] CK_DEVICE const Extremes& extremes() const { return extremes_; }

 private:
  Extremes extremes_;
};

}  // namespace ck::hopper::direct_gemm
