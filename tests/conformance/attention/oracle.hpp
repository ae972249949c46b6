// Attention and its gradients by the plain formula. It shares no code with the library.
#pragma once

#include <map>

#include "conformance/attention/case.hpp"
#include "conformance/verdict.hpp"

namespace ck::test {

struct Reference {
  std::map<Slot, HostTensor<float>> inputs;  // Q, K, V and DO
  std::map<Slot, Expectation> outputs;       // O, LSE, D, DQ, DK and DV
};

// Called inside an OpenMP region, it shares its heads out as tasks.
Reference make_reference(const Case& problem, int seed);

}  // namespace ck::test
