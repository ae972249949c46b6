#include "ops/gemm/operands.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

namespace ck::gemm {
namespace {

// Those that hold elements: the others fit any layout.
std::vector<const TensorDesc*> descs_of(const Problem& problem, ck_gemm_tensor slot) {
  std::vector<const TensorDesc*> descs;
  for (size_t group = 0; group < problem.shapes.size(); ++group) {
    const TensorDesc& desc = problem.tensors[(slots_per_group * group) + slot].desc;
    if (desc.element_count() > 0) descs.push_back(&desc);
  }
  return descs;
}

// A ragged group starts anywhere on its axis, so its lines do too if they run along that axis.
bool lines_are_cut(Form form, ck_gemm_tensor slot, Layout layout) {
  if (form == Form::ragged_m) return slot != CK_GEMM_B && layout == Layout::col;
  if (form != Form::ragged_k || slot == CK_GEMM_E) return false;
  return layout == (slot == CK_GEMM_A ? Layout::row : Layout::col);
}

Operand describe_operand(const Problem& problem, ck_gemm_tensor slot, int promised) {
  const std::vector<const TensorDesc*> descs = descs_of(problem, slot);
  const auto all_step_by_one = [&](int64_t Matrix::* stride) {
    return std::ranges::all_of(descs, [&](const TensorDesc* desc) { return matrix_of(*desc).*stride == 1; });
  };
  const int64_t size = size_of(problem.tensors[slot].desc.dtype);
  Operand operand{Layout::strided, static_cast<int>(size)};
  if (all_step_by_one(&Matrix::column_stride)) {
    operand.layout = Layout::row;
  } else if (all_step_by_one(&Matrix::row_stride)) {
    operand.layout = Layout::col;
  }
  if (operand.layout == Layout::strided || lines_are_cut(problem.form, slot, operand.layout)) return operand;

  int64_t alignment = std::max<int64_t>(promised, size);
  for (const TensorDesc* desc : descs) {
    const Matrix matrix = matrix_of(*desc);
    const int64_t line_stride = operand.layout == Layout::row ? matrix.row_stride : matrix.column_stride;
    alignment = std::gcd(alignment, std::gcd(line_stride, batch_stride_of(*desc)) * size);
  }
  operand.alignment = static_cast<int>(alignment);
  return operand;
}

}  // namespace

void describe_operands(Problem& problem, int promised) {
  problem.a = describe_operand(problem, CK_GEMM_A, promised);
  problem.b = describe_operand(problem, CK_GEMM_B, promised);
  problem.e = describe_operand(problem, CK_GEMM_E, promised);
}

}  // namespace ck::gemm
