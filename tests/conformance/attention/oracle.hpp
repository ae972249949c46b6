// What a case must give, by the plain formula. It shares no code with the library.
#pragma once

#include <map>

#include "conformance/attention/case.hpp"
#include "conformance/verdict.hpp"

namespace ck::test {

struct Reference {
  std::map<Slot, HostTensor<float>> inputs;
  std::map<Slot, Expectation> outputs;             // all but DQ_ACC
  std::map<Slot, std::vector<bool>> is_empty_sum;  // for each element of each output
};

// `kept_scores` are dropout's decisions. Called inside an OpenMP region, it shares its heads out as tasks.
Reference make_reference(const Case& problem, int seed, const HostTensor<float>& kept_scores = {});

}  // namespace ck::test
