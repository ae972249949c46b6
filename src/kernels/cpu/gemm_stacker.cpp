#include "kernels/cpu/gemm_stacker.hpp"

#include <cstdlib>
#include <utility>

#include "kernels/cpu/transpose.hpp"

namespace ck::cpu {

StagedLines StagedLines::of(const TensorSlot& tensor) {
  if (tensor.use == CK_USE_UNUSED) return {};
  const TensorDesc& desc = tensor.desc;
  gemm::Matrix matrix = gemm::matrix_of(desc);
  auto rows = static_cast<int>(desc.shape[desc.rank - 2]);
  auto columns = static_cast<int>(desc.shape[desc.rank - 1]);
  const bool is_turned =
      rows > 1 && (columns == 1 || std::abs(matrix.row_stride) < std::abs(matrix.column_stride));
  if (is_turned) {
    matrix = matrix.transposed();
    std::swap(rows, columns);
  }
  const bool is_one_line = rows == 1 || matrix.row_stride == columns * matrix.column_stride;
  StagedLines lines{.dtype = desc.dtype,
                    .count = is_one_line ? 1 : rows,
                    .length = is_one_line ? rows * columns : columns,
                    .batch_stride = gemm::batch_stride_of(desc),
                    .line_stride = matrix.row_stride,
                    .element_stride = columns > 1 ? matrix.column_stride : 1,
                    .column_step = 1};
  lines.row_step = is_one_line ? columns : lines.pitch();
  if (is_turned) std::swap(lines.row_step, lines.column_step);
  return lines;
}

Stacker::Stacker(const StagedLines& lines, const Matrix& staging, Scratch& scratch)
    : lines_(lines),
      staging_(staging.corner(staging.rows, lines.floats())),
      elements_(scratch.take_matrix(lines.floats(), staging.rows)) {}

Stack Stacker::stack(Range run) const {
  return {elements_.corner(elements_.rows, run.size()), lines_.row_step, lines_.column_step};
}

void Stacker::for_each_line(void* batch, Range run, auto visit) const {
  const Block first =
      Block{{batch, lines_.batch_stride, lines_.line_stride}, lines_.dtype}.from(run.begin, 0);
  for (int line = 0; line < lines_.count; ++line) {
    Block block = first.from(0, line);
    block.matrix.column_stride = lines_.element_stride;
    visit(block, staging_.row_slice(0, run.size()).column_slice(line * lines_.pitch(), lines_.length));
  }
}

Stack Stacker::load(void* batch, Range run) const {
  for_each_line(batch, run, [](const Block& line, const Matrix& staged) { line.load(staged); });
  transpose(staging_.row_slice(0, run.size()), elements_);
  return stack(run);
}

void Stacker::store(Range run, void* batch) const {
  transpose(stack(run).elements, staging_);
  for_each_line(batch, run, [](const Block& line, const Matrix& staged) { line.store(staged); });
}

}  // namespace ck::cpu
