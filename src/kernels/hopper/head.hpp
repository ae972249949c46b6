#pragma once

#include "base/host_device.hpp"

namespace ck::hopper {

// One head of one sequence.
struct Head {
  int batch = 0;
  int index = -1;  // negative for no head

  [[nodiscard]] CK_HOST_DEVICE constexpr bool exists() const { return index >= 0; }

  // Counts through the heads of all sequences.
  [[nodiscard]] CK_HOST_DEVICE constexpr int flat_index(int heads) const { return (batch * heads) + index; }

  // The `member`th head of queries that shares this head of keys.
  [[nodiscard]] CK_HOST_DEVICE constexpr Head in_group(int member, int group_size) const {
    return {batch, (index * group_size) + member};
  }
};

}  // namespace ck::hopper
