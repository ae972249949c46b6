// Where the tensors of a case lie. Every view is [batch or group, row, 1, column].
#pragma once

#include <map>

#include "conformance/arena.hpp"
#include "conformance/gemm/case.hpp"

namespace ck::test::gemm {

// One product's parts of the tensors. C and the bias are empty where the case has none.
struct ProductViews {
  View a, b, e, c, bias;
};

struct MemoryMap {
  std::map<int, View> slots;
  int64_t slab_bytes = guard_bytes;
  std::optional<Spread> spread;
};

// Lays the operands out one after the other, with guard bands around each.
MemoryMap map_memory(const Case& problem);

// Rows past the last offset are a product without terms. Offsets must be in order.
std::vector<ProductViews> products_of(const Case& problem, const MemoryMap& map);

// The strides of every tensor, and the alignment.
std::string placement_attributes(const Case& problem, const MemoryMap& map);

}  // namespace ck::test::gemm
