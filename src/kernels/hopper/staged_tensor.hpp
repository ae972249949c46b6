#pragma once

#include <optional>

#include "base/workspace.hpp"
#include "kernels/hopper/fmha_arguments.hpp"
#include "kernels/hopper/gpu_queue.hpp"
#include "kernels/hopper/repack.hpp"
#include "ops/fmha/problem.hpp"

namespace ck::hopper {

// Whether the copy engine can address a slot of heads in place.
bool is_mappable(const fmha::Problem& problem, ck_fmha_tensor slot);

// A slot of heads as the kernels reach it: in place where the copy engine can take its strides, and through a
// packed copy in the workspace where it can't. Only 16-bit tensors can be packed. An unused slot has nothing.
class StagedTensor {
 public:
  StagedTensor(const fmha::Problem& problem, ck_fmha_tensor slot, WorkspaceLayout& workspace,
               bool is_always_packed = false);

  // Adds the copy that packs an input or unpacks an output, if there is one. Bindings may be missing for a
  // report.
  void add_to(Repack& repack, const Bindings* bindings) const;

  // Rows are 16-byte aligned, contiguous, and zero up to a multiple of 8 channels.
  [[nodiscard]] fmha::HeadTensor view(const Bindings& bindings) const;

  // For boxes of `rows` positions.
  [[nodiscard]] tile::TensorMap map(const Bindings& bindings, const GpuQueue& queue, int rows) const;

 private:
  [[nodiscard]] fmha::HeadTensor callers_view(void* data) const;
  [[nodiscard]] fmha::HeadTensor packed_view(void* data) const;

  const fmha::Problem& problem_;
  ck_fmha_tensor slot_;
  TensorDesc desc_;
  std::optional<WorkspaceLayout::Part<uint16_t>> packed_;
};

// The copies of these in one launch.
template <class... Staged>
Repack repack_of(const Bindings* bindings, const Staged&... tensors) {
  Repack repack;
  (tensors.add_to(repack, bindings), ...);
  return repack;
}

}  // namespace ck::hopper
