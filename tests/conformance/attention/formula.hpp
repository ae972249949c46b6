// Attention and its gradients on plain matrices, with a row for each query.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "conformance/matrix.hpp"

namespace ck::test {

template <class Real>
struct Inputs {
  Matrix<Real> q, k, v, d_o;
  Matrix<Real> bias;          // minus infinity where a score is hidden
  Matrix<Real> kept;          // 0 where it is dropped, and else 1 / the chance to keep it
  Matrix<Real> sinks, d_lse;  // one column each
  Real scale, softcap;

  // With function(matrix) for every matrix.
  template <class Other, class Function>
  [[nodiscard]] Inputs<Other> map(Function function) const {
    return {function(q),
            function(k),
            function(v),
            function(d_o),
            function(bias),
            function(kept),
            function(sinks),
            function(d_lse),
            static_cast<Other>(scale),
            static_cast<Other>(softcap)};
  }
};

template <class Real>
struct Outputs {
  Matrix<Real> p, p_sink, o, lse, d, dq, dk, dv;
  Matrix<Real> d_bias, d_sinks;  // not yet summed
};

// Turns the scores in `out.p` into probabilities.
template <class Real>
void softmax_in_place(const Matrix<Real>& sinks, Outputs<Real>& out) {
  constexpr Real hidden = -std::numeric_limits<Real>::infinity();
  out.lse = out.p_sink = Matrix<Real>(sinks.rows(), 1);
  for (int64_t i = 0; i < sinks.rows(); ++i) {
    Real peak = sinks(i, 0);
    for (int64_t j = 0; j < out.p.columns(); ++j) peak = std::max(peak, out.p(i, j));
    const auto weight = [&](Real score) { return score == hidden ? 0 : std::exp(score - peak); };
    Real sum = weight(sinks(i, 0));
    for (int64_t j = 0; j < out.p.columns(); ++j) sum += out.p(i, j) = weight(out.p(i, j));
    out.lse(i, 0) = peak + std::log(sum);
    if (sum == 0) continue;
    for (int64_t j = 0; j < out.p.columns(); ++j) out.p(i, j) /= sum;
    out.p_sink(i, 0) = weight(sinks(i, 0)) / sum;
  }
}

// The oracle with doubles and no rounding, and the yardstick with floats that round to the input's type.
template <class Real, class Round>
Outputs<Real> attend(const Inputs<Real>& in, Round round) {
  const auto scaled = [&](Real value) { return round(in.scale * value); };
  const auto product = [&](Real value, Real factor) { return factor == 1 ? value : round(value * factor); };
  const Matrix<Real> raw = (in.q * in.k.transposed()).map(scaled);
  const auto capped = [&](Real score) {
    return in.softcap > 0 ? round(in.softcap * std::tanh(score / in.softcap)) : score;
  };
  const auto cap_slope = [&](Real score) -> Real {
    return in.softcap > 0 ? std::pow(std::cosh(score / in.softcap), -2) : 1;
  };

  Outputs<Real> out;
  out.p = raw.zip(in.bias, [&](Real score, Real bias) {
    return bias == 0 ? capped(score) : round(capped(score) + bias);
  });
  softmax_in_place(in.sinks, out);
  out.p = out.p.map(round);
  const Matrix<Real> kept_p = out.p.zip(in.kept, product);
  out.o = (kept_p * in.v).map(round);

  out.d = row_dots(in.d_o, out.o).zip(in.d_lse, std::minus{});
  out.d_sinks = out.p_sink.zip(out.d, [](Real p, Real d) { return -p * d; });
  const Matrix<Real> dp = (in.d_o * in.v.transposed()).map(round).zip(in.kept, product);
  out.d_bias = {dp.rows(), dp.columns(),
                [&](int64_t i, int64_t j) { return round(out.p(i, j) * (dp(i, j) - out.d(i, 0))); }};
  const Matrix<Real> ds = out.d_bias.zip(raw.map(cap_slope), product);
  out.dq = (ds * in.k).map(scaled);
  out.dk = (ds.transposed() * in.q).map(scaled);
  out.dv = (kept_p.transposed() * in.d_o).map(round);
  return out;
}

// Each output's sum of absolute terms, every row's terms times max(1, |LSE|).
inline Outputs<float> sum_terms(const Inputs<double>& inputs, const Outputs<double>& exact) {
  const auto finite_size = [](double value) { return std::isinf(value) ? 0 : std::abs(value); };
  const auto in =
      inputs.map<float>([&](const auto& matrix) { return Matrix<float>(matrix.map(finite_size)); });
  const auto scaled = [&](float value) { return std::abs(in.scale) * value; };
  const Matrix<float> weight(exact.lse.map([&](double lse) { return std::max(1.0, finite_size(lse)); }));
  // Probabilities that fp32 can barely hold would be slow to multiply.
  const auto weighted = [&](const Matrix<double>& p) {
    return Matrix<float>(p.rows(), p.columns(), [&](int64_t i, int64_t j) {
      return p(i, j) == 0 ? 0 : std::max(p(i, j), 1e-20) * weight(i, 0);
    });
  };
  Outputs<float> sums;
  sums.p = weighted(exact.p);
  sums.p_sink = weighted(exact.p_sink);
  // A relative error of the sum of exponentials is an absolute one of LSE, hence the 1.
  const auto score_terms =
      (in.q * in.k.transposed()).zip(in.bias, [&](float dot, float bias) { return 1 + scaled(dot) + bias; });
  sums.lse = row_dots(sums.p, score_terms)
                 .zip(row_dots(sums.p_sink, in.sinks.map([](float sink) { return 1 + sink; })), std::plus{});
  const Matrix<float> kept_p = sums.p.zip(in.kept, std::multiplies{});
  sums.o = kept_p * in.v;
  sums.d = row_dots(in.d_o, sums.o).zip(in.d_lse.zip(weight, std::multiplies{}), std::plus{});
  const Matrix<float> unweighted_d = sums.d.zip(weight, std::divides{});
  sums.d_sinks = sums.p_sink.zip(unweighted_d, std::multiplies{});
  const Matrix<float> dp = (in.d_o * in.v.transposed()).zip(in.kept, std::multiplies{});
  sums.d_bias = {dp.rows(), dp.columns(),
                 [&](int64_t i, int64_t j) { return sums.p(i, j) * (dp(i, j) + unweighted_d(i, 0)); }};
  sums.dq = (sums.d_bias * in.k).map(scaled);
  sums.dk = (sums.d_bias.transposed() * in.q).map(scaled);
  sums.dv = kept_p.transposed() * in.d_o;
  return sums;
}

}  // namespace ck::test
