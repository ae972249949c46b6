// Where the tensors of a case lie.
#pragma once

#include "conformance/arena.hpp"
#include "conformance/attention/case.hpp"

namespace ck::test {

struct MemoryMap {
  std::map<Slot, View> views;
  int64_t slab_bytes = 0;
  std::optional<Spread> spread;
};

// Lays the operands out one after the other, with guard bands around each.
MemoryMap map_memory(const Case& problem);

}  // namespace ck::test
