// The one rule that decides whether a result is right.
#pragma once

#include <ostream>

#include "conformance/element_type.hpp"
#include "conformance/host_tensor.hpp"

namespace ck::test {

struct Expectation {
  HostTensor<double> exact;  // the plain formula in double precision
  // The largest error of the plain formula with fp32 sums and every matrix rounded to the input's type.
  double yardstick_error = 0;
  // The largest sum of the absolute terms of one element. It bounds the error where terms cancel.
  double term_sum = 0;
  bool is_gradient = false;
};

// How the worst element fared.
struct Verdict {
  bool passes = true;
  Axes index{};
  double got = 0;
  double exact = 0;
  double error = 0;
  double bound = 0;
};

// Equal infinities are no error, and NaN is an infinite one.
inline double error_between(double got, double exact) {
  if (got == exact) return 0;
  const double error = std::abs(got - exact);
  return std::isnan(error) ? HUGE_VAL : error;
}

// `type` is the one that the result was stored in.
Verdict judge(const HostTensor<float>& result, ElementType type, const Expectation& expected);

std::ostream& operator<<(std::ostream& out, const Verdict& verdict);

}  // namespace ck::test
