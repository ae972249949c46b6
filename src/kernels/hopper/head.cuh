#pragma once

#include "tile/arch/nvidia.cuh"

namespace ck::hopper {

// One head of one sequence. Its flat index counts through the heads of all sequences.
struct Head {
  int batch = 0;
  int index = -1;  // negative for no head

  CK_DEVICE static Head of(int flat_index, int heads) {
    return flat_index < 0 ? Head{} : Head{flat_index / heads, flat_index % heads};
  }
  // For a head as TileOrder counts them.
  CK_DEVICE static Head in_order(int count, int batches, int heads, bool batch_runs_first) {
    return batch_runs_first ? Head{count % batches, count / batches} : of(count, heads);
  }
  [[nodiscard]] CK_DEVICE bool exists() const { return index >= 0; }
  [[nodiscard]] CK_DEVICE int flat_index(int heads) const { return (batch * heads) + index; }

  // The `member`th head of queries that shares this head of keys.
  [[nodiscard]] CK_DEVICE Head in_group(int member, int group_size) const {
    return {batch, (index * group_size) + member};
  }
};

}  // namespace ck::hopper
