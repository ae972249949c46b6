#include "kernels/cpu/gemm_blocks.hpp"

#include <cstdint>
#include <cstring>

namespace ck::cpu {
namespace {

using Bits = uint16_t;  // of a bf16

void put_pair(Bits first, Bits second, float* word) {
  const uint32_t pair = first | (uint32_t{second} << 16U);
  std::memcpy(word, &pair, sizeof pair);
}

// Puts first[i * stride] and second[i * stride] into words[i]. Without a `second`, zeros take its place.
void put_pairs(const Bits* first, const Bits* second, int64_t stride, int count, float* words) {
  if (second == nullptr) {
    for (int i = 0; i < count; ++i) put_pair(first[i * stride], 0, words + i);
  } else if (stride == 1) {
    for (int i = 0; i < count; ++i) put_pair(first[i], second[i], words + i);
  } else if (stride == 2 && second == first + 1) {
    std::memcpy(words, first, count * sizeof(float));
  } else {
    for (int i = 0; i < count; ++i) put_pair(first[i * stride], second[i * stride], words + i);
  }
}

}  // namespace

Matrix Block::pack_rows(int rows, int depth, Packing packing, const Matrix& room) const {
  const Matrix packed = room.corner(rows, words_for(depth, packing));
  if (packing == Packing::floats) {
    load(packed);
    return packed;
  }
  const int pairs = depth / 2;
  for (int row = 0; row < rows; ++row) {
    put_pairs(matrix.at<Bits>(row, 0), matrix.at<Bits>(row, 1), 2 * matrix.column_stride, pairs,
              packed.row(row));
    if (depth % 2 != 0) put_pair(*matrix.at<Bits>(row, depth - 1), 0, packed.row(row) + pairs);
  }
  return packed;
}

Matrix Block::pack_columns(int depth, int columns, Packing packing, const Matrix& room) const {
  const Matrix packed = room.corner(words_for(depth, packing), columns);
  if (packing == Packing::floats) {
    load(packed);
    return packed;
  }
  for (int row = 0; row < depth; row += 2) {
    put_pairs(matrix.at<Bits>(row, 0), row + 1 < depth ? matrix.at<Bits>(row + 1, 0) : nullptr,
              matrix.column_stride, columns, packed.row(row / 2));
  }
  return packed;
}

}  // namespace ck::cpu
