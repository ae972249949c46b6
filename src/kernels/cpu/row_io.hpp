// Moves rows between the caller's tensors, of any type and strides, and fp32 scratch.
#pragma once

#include "base/data_type.hpp"
#include "kernels/cpu/matrix.hpp"
#include "kernels/cpu/token_rows.hpp"
#include "ops/fmha/arguments.hpp"

namespace ck::cpu {

// Makes the padding of each row zero.
void load_rows(const fmha::HeadTensor& from, DataType dtype, const TokenRows& rows, const Matrix& to);

// `from` is fp32.
void add_rows(const fmha::HeadTensor& from, const TokenRows& rows, const Matrix& to);

// Rounds to nearest, ties to even.
void store_rows(const Matrix& from, const TokenRows& rows, DataType dtype, const fmha::HeadTensor& to);

// The rows of `matrix`, which holds `whole`, that hold `part`.
inline Matrix rows_of(const Matrix& matrix, const TokenRows& whole, const TokenRows& part) {
  return matrix.row_slice(part.range.begin - whole.range.begin, part.size());
}

}  // namespace ck::cpu
