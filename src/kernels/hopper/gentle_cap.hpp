// The soft cap as a polynomial, for scores that stay well under it. The tanh instruction shares its unit with
// the exponential, and the two together would take as long as the products.
#pragma once

#include <array>
#include <cmath>

#include "base/host_device.hpp"
#include "ops/fmha/scores.hpp"

namespace ck::hopper {

struct GentleCap {
  float reach = 0;  // the largest product q . k, of either sign, that it is good for
  std::array<float, 4> terms{};

  // From the fit of tanh(x) / x that is exact at 0 and errs least up to 0.7: by 8e-06 of the result.
  static GentleCap of(const fmha::SoftCap& cap) {
    constexpr float widest = 0.7F;
    constexpr std::array fit{1.0, -0.33300528, 0.12911981, -0.03785309};
    GentleCap gentle{.reach = widest / cap.inner};
    double power = static_cast<double>(cap.outer) * cap.inner;
    for (size_t term = 0; term < fit.size(); ++term) {
      gentle.terms[term] = static_cast<float>(fit[term] * power);
      if (!std::isnormal(gentle.terms[term])) return {};
      power *= static_cast<double>(cap.inner) * cap.inner;
    }
    return gentle;
  }

  [[nodiscard]] CK_HOST_DEVICE float score_per_product(float product) const {
    const float square = product * product;
    return fmaf(fmaf(fmaf(terms[3], square, terms[2]), square, terms[1]), square, terms[0]);
  }
};

}  // namespace ck::hopper
