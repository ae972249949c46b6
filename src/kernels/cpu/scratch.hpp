#pragma once

#include <cstddef>
#include <cstdint>

#include "base/workspace.hpp"
#include "kernels/cpu/matrix.hpp"

namespace ck::cpu {

// Deals out buffers that start on cache lines. One without memory only measures, so the code that takes the
// buffers at run time is also the code that sizes the workspace.
class Scratch {
 public:
  Scratch() = default;
  explicit Scratch(void* memory)
      : base_(reinterpret_cast<void*>(round_up(reinterpret_cast<uintptr_t>(memory), line_bytes))) {}

  template <class Element>
  Element* take(int64_t count) {
    const auto part = layout_.reserve<Element>(count);
    return base_ == nullptr ? nullptr : part.in(base_);
  }

  Matrix take_matrix(int rows, int columns) {
    const ptrdiff_t stride = Matrix::stride_for(columns);
    return {take<float>(rows * stride), rows, columns, stride};
  }

  // How much memory, at any address, holds all that was taken.
  [[nodiscard]] size_t bytes() const { return round_up(layout_.bytes(), line_bytes) + line_bytes; }

 private:
  void* base_ = nullptr;
  WorkspaceLayout layout_;
};

}  // namespace ck::cpu
