#pragma once

#include "base/workspace.hpp"
#include "kernels/hopper/fmha_instances.hpp"
#include "kernels/hopper/repack.hpp"
#include "ops/fmha/problem.hpp"

namespace ck::hopper {

// Whether the copy engine can load tiles of the bias, if need be from a packed copy.
bool has_bias_for_tiles(const fmha::Problem& problem);

// How an instance reaches the bias. Only those for a bias alone pack it, so that a plan can choose.
enum class BiasRoute : uint8_t { none, by_lanes, in_place, packed };
BiasRoute bias_route(const fmha::Problem& problem, const Tiling& tiling);

// The bias as the copy engine reaches it.
class StagedBias {
 public:
  StagedBias(const fmha::Problem& problem, const Tiling& tiling, WorkspaceLayout& workspace);

  [[nodiscard]] bool has_tiles() const { return route_ >= BiasRoute::in_place; }

  // As StagedTensor's.
  void add_to(Repack& repack, const Bindings* bindings) const;
  [[nodiscard]] tile::TensorMap map(const Bindings& bindings, const GpuQueue& queue) const;

 private:
  // Queries count as positions, and keys as channels.
  [[nodiscard]] fmha::HeadTensor callers_view(void* data) const;
  [[nodiscard]] fmha::HeadTensor packed_view(void* data) const;

  const fmha::Problem& problem_;
  const TensorDesc& desc_ = problem_.tensors[CK_FMHA_BIAS].desc;
  BiasRoute route_;
  int box_rows_;
  WorkspaceLayout::Part<uint16_t> packed_;
};

}  // namespace ck::hopper
