// A weight of 0 doesn't keep a NaN or an infinity in V out of O. So where the forward pass meets one, it asks
// whether MASK hides that key from everyone, and if so takes zeros for its value.
#pragma once

#include "ops/fmha/arguments.hpp"

namespace ck::fmha {

CK_HOST_DEVICE bool is_masked_for_all(const ScoreTensor& mask, int batch, Range heads, Range queries,
                                      int key) {
  const auto distinct = [](Range range, int64_t stride) {
    return stride == 0 ? Range{range.begin, std::min(range.end, range.begin + 1)} : range;
  };
  heads = distinct(heads, mask.head_stride);
  queries = distinct(queries, mask.query_stride);
  for (int head = heads.begin; head < heads.end; ++head) {
    for (int query = queries.begin; query < queries.end; ++query) {
      if (static_cast<const uint8_t*>(mask.data)[mask.index(batch, head, query, key)] != 0) return false;
    }
  }
  return true;
}

}  // namespace ck::fmha
