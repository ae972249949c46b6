// What turns a finished sum into an element of E, as every back end computes it.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#include "base/host_device.hpp"

namespace ck::gemm {

enum class Activation : uint8_t { none, relu, gelu, silu, tanh, sigmoid };

// The functions that activations are made of. A back end may bring its own, for vectors or for speed.
struct StandardMath {
  using Real = float;
  CK_HOST_DEVICE static float constant(float value) { return value; }
  CK_HOST_DEVICE static float positive_part(float x) { return x < 0 ? 0 : x; }  // keeps a NaN
  CK_HOST_DEVICE static float reciprocal(float x) { return 1 / x; }
  CK_HOST_DEVICE static float exp(float x) { return expf(x); }
  CK_HOST_DEVICE static float tanh(float x) { return tanhf(x); }
  CK_HOST_DEVICE static float erf(float x) { return erff(x); }
};

template <class Math = StandardMath>
CK_HOST_DEVICE auto activate(Activation activation, typename Math::Real x) {
  const auto one = Math::constant(1);
  switch (activation) {
    case Activation::none: break;
    case Activation::relu: return Math::positive_part(x);
    case Activation::gelu:
      return Math::constant(0.5F) * x *
             (one + Math::erf(x * Math::constant(std::numbers::sqrt2_v<float> / 2)));
    case Activation::silu: return x * Math::reciprocal(one + Math::exp(Math::constant(-1) * x));
    case Activation::tanh: return Math::tanh(x);
    case Activation::sigmoid: return Math::reciprocal(one + Math::exp(Math::constant(-1) * x));
  }
  return x;
}

// What the activation is applied to. `c` and `bias` are 0 where the problem has none.
template <class Real>
CK_HOST_DEVICE Real pre_activation(Real alpha, Real sum, Real beta, Real c, Real bias) {
  return (alpha * sum) + ((beta * c) + bias);
}

}  // namespace ck::gemm
