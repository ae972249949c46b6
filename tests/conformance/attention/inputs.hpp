// The data of a case.
#pragma once

#include "conformance/attention/case.hpp"

namespace ck::test {

// Q, K, V, DO, BIAS, MASK, SINKS or DLSE, already rounded to its type.
HostTensor<float> make_input(const Case& problem, Slot slot, int seed);

// RNG_STATE, a SEQSTART or a SEQLEN.
HostTensor<double> make_integers(const Case& problem, Slot slot);

// The positions of an input that must not affect any result, so that the device gets NaN there.
std::vector<bool> nan_positions(const Case& problem, Slot slot);

}  // namespace ck::test
