// Moves rows between the caller's tensors, of any type and strides, and fp32 scratch.
#pragma once

#include <array>
#include <cstddef>

#include "base/data_type.hpp"
#include "kernels/cpu/matrix.hpp"
#include "kernels/cpu/token_rows.hpp"
#include "ops/fmha/arguments.hpp"
#include "ops/fmha/spec.hpp"

namespace ck::cpu {

// Makes the padding of each row zero.
void load_rows(const fmha::HeadTensor& from, DataType dtype, const TokenRows& rows, const Matrix& to);

// `from` is fp32.
void add_rows(const fmha::HeadTensor& from, const TokenRows& rows, const Matrix& to);

// Rounds to nearest, ties to even.
void store_rows(const Matrix& from, const TokenRows& rows, DataType dtype, const fmha::HeadTensor& to);

inline void clear_rows(const TokenRows& rows, int channels, DataType dtype, const fmha::HeadTensor& to) {
  alignas(line_bytes) static std::array<float, fmha::max_head_dim> zeros{};
  store_rows({zeros.data(), rows.size(), channels, 0}, rows, dtype, to);
}

// A tensor of scores as rows of queries, whose channels are the keys from this one on.
inline fmha::HeadTensor from_key(const fmha::ScoreTensor& tensor, DataType dtype, int key) {
  return {static_cast<std::byte*>(tensor.data) + (key * tensor.key_stride * size_of(dtype)),
          tensor.batch_stride, tensor.query_stride, tensor.head_stride, tensor.key_stride};
}

// The rows of `matrix`, which holds `whole`, that hold `part`.
inline Matrix rows_of(const Matrix& matrix, const TokenRows& whole, const TokenRows& part) {
  return matrix.row_slice(part.range.begin - whole.range.begin, part.size());
}

}  // namespace ck::cpu
