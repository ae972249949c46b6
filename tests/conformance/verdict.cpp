#include "conformance/verdict.hpp"

#include <algorithm>
#include <iomanip>

namespace ck::test {
namespace {

double error_bound(ElementType type, const Expectation& expected) {
  constexpr double few = 4;
  double largest = 0;
  for (const double value : expected.exact.values()) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  return ((expected.is_gradient ? 3 : 2) * expected.yardstick_error) + rounding_step(type, largest) +
         (few * rounding_step(ElementType::fp32, expected.term_sum));
}

}  // namespace

Verdict judge(const HostTensor<float>& result, ElementType type, const Expectation& expected) {
  Verdict verdict{.bound = error_bound(type, expected)};
  const std::span<const float> got = result.values();
  const std::span<const double> exact = expected.exact.values();
  for (size_t start = 0; start < got.size(); start += exact.size()) {
    for (size_t at = 0; at < std::min(exact.size(), got.size() - start); ++at) {
      const double error = error_between(got[start + at], exact[at]);
      if (error <= verdict.error) continue;
      verdict.index = result.index_of(static_cast<int64_t>(start + at));
      verdict.got = got[start + at];
      verdict.exact = exact[at];
      verdict.error = error;
    }
  }
  verdict.passes = std::isfinite(verdict.bound) && verdict.error <= verdict.bound;
  return verdict;
}

std::ostream& operator<<(std::ostream& out, const Verdict& verdict) {
  const auto [batch, position, head, channel] = verdict.index;
  return out << "at batch " << batch << ", position " << position << ", head " << head << ", channel "
             << channel << std::setprecision(9) << " is " << verdict.got << " for " << verdict.exact
             << std::setprecision(3) << ": error " << verdict.error << ", bound " << verdict.bound;
}

}  // namespace ck::test
