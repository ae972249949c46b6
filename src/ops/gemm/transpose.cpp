#include "ops/gemm/transpose.hpp"

#include <utility>

#include "ops/gemm/operands.hpp"

namespace ck::gemm {

std::unique_ptr<Problem> transpose_of(const Problem& problem) {
  auto turned = std::make_unique<Problem>(problem);
  std::swap(turned->tensors[CK_GEMM_A], turned->tensors[CK_GEMM_B]);
  for (TensorSlot& slot : turned->tensors) {
    TensorDesc& desc = slot.desc;
    if (desc.rank < 2) continue;
    std::swap(desc.shape[desc.rank - 2], desc.shape[desc.rank - 1]);
    std::swap(desc.strides[desc.rank - 2], desc.strides[desc.rank - 1]);
  }

  const Product& shape = problem.shapes.front();
  turned->shapes = {
      {shape.n, shape.m, shape.k, shape.b.transposed(), shape.a.transposed(), shape.e.transposed()}};
  describe_operands(*turned, static_cast<int>(problem.alignment));
  return turned;
}

std::array<void*, CK_GEMM_C + 1> tensors_of_transpose(const Bindings& bindings) {
  return {bindings.tensor(CK_GEMM_B), bindings.tensor(CK_GEMM_A), bindings.tensor(CK_GEMM_E),
          bindings.tensor(CK_GEMM_C)};
}

}  // namespace ck::gemm
