// What the activations are made of, as accurate as fp32 and without branches.
#pragma once

#include <cmath>
#include <numbers>

#include "ops/gemm/epilogue.hpp"

namespace ck::hopper {

struct QuickMath : gemm::StandardMath {
  // The instruction of this name is only good for 11 bits. Near 0 the difference below would cancel.
  CK_HOST_DEVICE static float tanh(float x) {
    const float series = x * polynomial(x * x, 1.0F, -1.0F / 3, 2.0F / 15, -17.0F / 315, 62.0F / 2835);
    const float quotient = 1 - (2 * reciprocal(exp2f(2 * std::numbers::log2e_v<float> * x) + 1));
    return fabsf(x) < 0.25F ? series : quotient;
  }

  // Within 2e-7, which is about all that GELU's 1 + erf(x) keeps. The polynomial is a fit of log2(erfc(t)) /
  // t.
  CK_HOST_DEVICE static float erf(float x) {
    const float t = fminf(fabsf(x), 4);
    const float power = t * polynomial(t, -1.6279137F, -0.91832864F, -0.14896372F, 2.9452628e-2F,
                                       -2.3023547e-3F, -4.6151661e-4F, 1.0021089e-4F);
    return copysignf(1 - exp2f(power), x);
  }

 private:
  // The coefficients start with the constant one.
  template <class... Higher>
  CK_HOST_DEVICE static float polynomial(float x, float lowest, Higher... higher) {
    if constexpr (sizeof...(higher) == 0) {
      return lowest;
    } else {
      return fmaf(polynomial(x, higher...), x, lowest);
    }
  }
};

}  // namespace ck::hopper
