// A warp's sums of some rows of the thin factor with some of the wide one, from lines in shared memory.
#pragma once

#include "kernels/hopper/gemm_thin_lines.cuh"
#include "tile/arch/sm80_fragments.cuh"
#include "tile/arch/sm90_shared.cuh"

namespace ck::hopper::thin_gemm {

// A warp's slices of a step.
struct Slices {
  uint32_t stage_offset;
  int first;  // these three in depth
  int end;
  int step;
};

// Reads fragments of 16-bit elements.
template <tile::Side Place>
class FragmentReader {
 public:
  CK_DEVICE FragmentReader(const Lines& lines, int first_row)
      : are_aligned_(!lines.are_shifted),
        are_rows_(lines.are_rows),
        row_step_(lines.are_rows ? lines.pitch : sizeof(uint16_t)),
        depth_step_(lines.are_rows ? sizeof(uint16_t) : lines.pitch) {
    // Each eight lanes name the lines of one quarter to ldmatrix. Without it, a lane starts at its own
    // element.
    const int lane = tile::lane_index();
    const int quarter = lane / 8;
    const int row = are_aligned_ ? row_of(quarter) + (are_rows_ ? lane % 8 : 0) : lane / 4;
    const int depth = are_aligned_ ? depth_of(quarter) + (are_rows_ ? 0 : lane % 8) : lane % 4 * 2;
    own_ = lines.start + ((first_row + row) * row_step_) + (depth * depth_step_);
  }

  template <int Count>
  CK_DEVICE void read(tile::Operand (&fragments)[Count], uint32_t stage_offset, int depth) const {
    const uint32_t start = own_ + stage_offset + (depth * depth_step_);
    const auto at = [&](int index) { return start + (index * tile::fragment_size * row_step_); };
    if (!are_aligned_) {
      static_for<Count, 4>([&](int index, int quarter) {
        const uint32_t pair = at(index) + (row_of(quarter) * row_step_) + (depth_of(quarter) * depth_step_);
        fragments[index][quarter] = __byte_perm(tile::load_shared_element(pair),
                                                tile::load_shared_element(pair + depth_step_), 0x5410);
      });
    } else if (are_rows_) {
      static_for<Count>([&](int index) { tile::load_fragment(fragments[index].data(), at(index)); });
    } else {
      static_for<Count>(
          [&](int index) { tile::load_transposed_quarters(fragments[index].data(), at(index)); });
    }
  }

 private:
  CK_DEVICE static int row_of(int quarter) {
    return 8 * (Place == tile::Side::left ? quarter % 2 : quarter / 2);
  }
  CK_DEVICE static int depth_of(int quarter) {
    return 8 * (Place == tile::Side::left ? quarter / 2 : quarter % 2);
  }

  bool are_aligned_;
  bool are_rows_;
  uint32_t row_step_;
  uint32_t depth_step_;
  uint32_t own_;
};

// Of fp16 or bf16, on the tensor cores.
template <class Element, int Thin>
class Patch {
 public:
  static constexpr int slice_depth = tile::fragment_size;
  static_assert(Thin == tile::fragment_size);

  CK_DEVICE Patch(const Lines& thin, Range thin_rows, const Lines& wide, int first_wide_row)
      : thin_(thin, thin_rows.begin), wide_(wide, first_wide_row) {}

  CK_DEVICE void add(const Slices& slices) {
#pragma unroll 1
    for (int depth = slices.first; depth < slices.end; depth += slices.step) {
      tile::Operand thin[1];
      tile::Operand wide[count];
      thin_.read(thin, slices.stage_offset, depth);
      wide_.read(wide, slices.stage_offset, depth);
      static_for<count>(
          [&](int index) { tile::multiply_fragments<Element>(sums_[index], thin[0], wide[index]); });
    }
  }

  // Calls f(row of the thin factor, row of the wide one, the sums from there down the thin one).
  template <class Function>
  CK_DEVICE void for_each(Function f) const {
    static_for<count, tile::Sums{}.size()>([&](int index, int i) {
      f(tile::lane_row(tile::row_slot(i)), (index * tile::fragment_size) + tile::lane_column(i),
        sums_[index][i]);
    });
  }

 private:
  static constexpr int count = 2;

  FragmentReader<tile::Side::left> thin_;
  FragmentReader<tile::Side::right> wide_;
  tile::Sums sums_[count]{};
};

// Of fp32, by plain multiply-adds. Four lanes share the thin rows and eight the wide ones, and neighbours
// form a square as in tile::FloatFragment. Every load has four values. The lines of the thin factor are its
// rows.
template <int Thin>
class Patch<float, Thin> {
 public:
  static constexpr int slice_depth = 4;

  CK_DEVICE Patch(const Lines& thin, Range thin_rows, const Lines& wide, int first_wide_row)
      : thin_rows_(thin_rows.size()),
        wide_has_rows_(wide.are_rows),
        thin_pitch_(thin.pitch),
        wide_pitch_(wide.pitch),
        thin_(thin.start + ((thin_rows.begin + (run * thin_lane())) * thin.pitch)),
        wide_(wide.start + (wide.are_rows ? (first_wide_row + wide_lane()) * wide.pitch
                                          : (first_wide_row + (4 * wide_lane())) * sizeof(float))) {}

  // Each layout, and each count of rows, has a loop without branches.
  CK_DEVICE void add(const Slices& slices) {
    const auto with_rows = [&]<int Rows>(number<Rows>) {
      if (wide_has_rows_) {
        add<Rows, true>(slices);
      } else {
        add<Rows, false>(slices);
      }
    };
    if (thin_rows_ > Thin / 2) {
      with_rows(number<side>{});
    } else if (run > 1 || thin_rows_ > Thin / 4) {
      with_rows(number<side / 2>{});
    } else {
      with_rows(number<1>{});
    }
  }

  template <class Function>
  CK_DEVICE void for_each(Function f) const {
    static_for<side, side / run>([&](int j, int group) {
      tile::Vector<float, run> sums;
      static_for<run>([&](int i) { sums[i] = sums_[(group * run) + i][j]; });
      f((run * thin_lane()) + thin_row(group * run),
        wide_has_rows_ ? wide_lane() + (8 * j) : (4 * wide_lane()) + (j / 4 * 32) + (j % 4), sums);
    });
  }

 private:
  using Four = tile::Vector<float, 4>;
  static constexpr int side = Thin / 4;         // of a lane's square of sums
  static constexpr int run = side > 4 ? 4 : 1;  // of its neighbouring thin rows

  CK_DEVICE static int thin_lane() { return (tile::lane_index() % 2) + (tile::lane_index() / 16 * 2); }
  CK_DEVICE static int wide_lane() { return tile::lane_index() / 2 % 8; }
  CK_DEVICE static int thin_row(int index) { return (index / run * 4 * run) + (index % run); }

  template <int Rows, bool WideHasRows>
  CK_DEVICE void add(const Slices& slices) {
    uint32_t thin = thin_ + slices.stage_offset + (slices.first * sizeof(float));
    const uint32_t depth_step = WideHasRows ? sizeof(float) : wide_pitch_;
    uint32_t wide = wide_ + slices.stage_offset + (slices.first * depth_step);
#pragma unroll 1
    for (int depth = slices.first; depth < slices.end; depth += slices.step) {
      Four right[side];
      static_for<side>([&](int index) {
        right[index] = tile::load_shared<Four>(
            wide + (WideHasRows ? 8 * index * wide_pitch_
                                : (index % 4 * wide_pitch_) + (index / 4 * 8 * sizeof(Four))));
      });
      static_for<Rows>([&](int i) {
        const auto left = tile::load_shared<Four>(thin + (thin_row(i) * thin_pitch_));
        static_for<slice_depth, side>([&](int k, int j) {
          sums_[i][j] = fmaf(left[k], WideHasRows ? right[j][k] : right[(j / 4 * 4) + k][j % 4], sums_[i][j]);
        });
      });
      thin += slices.step * sizeof(float);
      wide += slices.step * depth_step;
    }
  }

  int thin_rows_;
  bool wide_has_rows_;
  uint32_t thin_pitch_;
  uint32_t wide_pitch_;
  uint32_t thin_;  // these two of this lane's first values
  uint32_t wide_;
  float sums_[side][side]{};
};

}  // namespace ck::hopper::thin_gemm
