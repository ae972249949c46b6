#include "conformance/attention/oracle.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "conformance/matrix.hpp"

namespace ck::test {
namespace {

bool is_visible(const Case& problem, int64_t query, int64_t key) {
  const Mask& mask = problem.mask;
  const int64_t diagonal = query + (mask.kind == "bottom_right" ? problem.seqlen_k - problem.seqlen_q : 0);
  return (mask.left == -1 || key >= diagonal - mask.left) &&
         (mask.right == -1 || key <= diagonal + mask.right);
}

double scale_of(const Case& problem) { return problem.scale.value_or(1 / std::sqrt(problem.hdim_q)); }

// One head of keys and values, with the queries of all the heads that share it stacked below each other.
struct Group {
  int64_t batch;
  int64_t head;

  // Where row `i` of the group's matrix lies in a tensor of this shape.
  [[nodiscard]] Axes row_in(const Axes& shape, const Case& problem, int64_t i) const {
    const int64_t length = shape[position_axis];
    return {batch, i % length, (head * (shape[head_axis] / problem.heads_k)) + (i / length), 0};
  }
};

template <class Real>
struct Inputs {
  Matrix<Real> q, k, v, d_o;
};

template <class Real>
struct Outputs {
  Matrix<Real> p, o, lse, d, dq, dk, dv;
};

template <class Real>
Inputs<Real> gather(const Case& problem, const Reference& reference, Group group) {
  const auto matrix = [&](Slot slot) {
    const HostTensor<float>& tensor = reference.inputs.at(slot);
    const Axes& shape = tensor.shape();
    Matrix<Real> result(shape[position_axis] * (shape[head_axis] / problem.heads_k), shape[channel_axis]);
    for (int64_t i = 0; i < result.rows(); ++i) {
      std::ranges::copy(tensor.row(group.row_in(shape, problem, i)), &result(i, 0));
    }
    return result;
  };
  return {matrix(CK_FMHA_Q), matrix(CK_FMHA_K), matrix(CK_FMHA_V), matrix(CK_FMHA_DO)};
}

// Turns scores into probabilities, and returns each row's LSE.
template <class Real>
Matrix<Real> softmax_in_place(const Case& problem, Matrix<Real>& scores) {
  constexpr Real hidden = -std::numeric_limits<Real>::infinity();
  Matrix<Real> lse(scores.rows(), 1);
  for (int64_t i = 0; i < scores.rows(); ++i) {
    const std::span<Real> row(scores.columns() > 0 ? &scores(i, 0) : nullptr, scores.columns());
    const int64_t query = i % problem.seqlen_q;
    Real peak = hidden;
    for (int64_t key = 0; key < std::ssize(row); ++key) {
      if (!is_visible(problem, query, key)) row[key] = hidden;
      peak = std::max(peak, row[key]);
    }
    Real sum = 0;
    for (Real& value : row) sum += value = value == hidden ? 0 : std::exp(value - peak);
    for (Real& value : row) value = sum == 0 ? 0 : value / sum;
    lse(i, 0) = peak + std::log(sum);
  }
  return lse;
}

// The oracle with doubles and no rounding, and the yardstick with floats that round to the input's type.
template <class Real, class Round>
Outputs<Real> attend(const Case& problem, const Inputs<Real>& in, Round round) {
  const auto scaled = [&, scale = static_cast<Real>(scale_of(problem))](Real value) {
    return round(scale * value);
  };
  Outputs<Real> out;
  out.p = (in.q * in.k.transposed()).map(scaled);
  out.lse = softmax_in_place(problem, out.p);
  out.p = out.p.map(round);
  out.o = (out.p * in.v).map(round);

  out.d = row_dots(in.d_o, out.o);
  const Matrix<Real> dp = (in.d_o * in.v.transposed()).map(round);
  const Matrix<Real> ds(dp.rows(), dp.columns(),
                        [&](int64_t i, int64_t j) { return round(out.p(i, j) * (dp(i, j) - out.d(i, 0))); });
  out.dq = (ds * in.k).map(scaled);
  out.dk = (ds.transposed() * in.q).map(scaled);
  out.dv = (out.p.transposed() * in.d_o).map(round);
  return out;
}

// Each output's sum of absolute terms, every row's terms times max(1, |LSE|).
Outputs<float> sum_terms(const Case& problem, const Inputs<float>& signed_inputs,
                         const Outputs<double>& exact) {
  const auto absolute = [](float value) { return std::abs(value); };
  const auto scaled = [scale = std::abs(scale_of(problem))](float value) { return scale * value; };
  const Inputs<float> in{signed_inputs.q.map(absolute), signed_inputs.k.map(absolute),
                         signed_inputs.v.map(absolute), signed_inputs.d_o.map(absolute)};
  const Matrix<double> weight =
      exact.lse.map([](double lse) { return std::isinf(lse) ? 1 : std::max(1.0, std::abs(lse)); });
  Outputs<float> sums;
  // Probabilities that fp32 can barely hold add nothing, and would be slow to multiply.
  sums.p = {exact.p.rows(), exact.p.columns(),
            [&](int64_t i, int64_t j) { return exact.p(i, j) < 1e-20 ? 0 : exact.p(i, j) * weight(i, 0); }};
  // A relative error of the sum of exponentials is an absolute one of LSE, hence the 1.
  sums.lse = row_dots(sums.p, (in.q * in.k.transposed()).map([&](float dot) { return 1 + scaled(dot); }));
  sums.o = sums.p * in.v;
  sums.d = row_dots(in.d_o, sums.o);
  const Matrix<float> dp = in.d_o * in.v.transposed();
  const Matrix<float> ds(dp.rows(), dp.columns(), [&](int64_t i, int64_t j) {
    return sums.p(i, j) * (dp(i, j) + (sums.d(i, 0) / weight(i, 0)));
  });
  sums.dq = (ds * in.k).map(scaled);
  sums.dk = (ds.transposed() * in.q).map(scaled);
  sums.dv = sums.p.transposed() * in.d_o;
  return sums;
}

void add_group(const Case& problem, Group group, Reference& reference) {
  const Inputs<float> inputs = gather<float>(problem, reference, group);
  const auto exact =
      attend(problem, gather<double>(problem, reference, group), [](double value) { return value; });
  const auto yardstick = attend(problem, inputs, [&](float value) { return round_to(problem.type, value); });
  const auto terms = sum_terms(problem, inputs, exact);

  const auto record = [&](Slot slot, const Matrix<double>& right, const Matrix<float>& plain,
                          const Matrix<float>& sums) {
    Expectation& expected = reference.outputs.at(slot);
    double error = 0;
    double term_sum = 0;
    for (int64_t i = 0; i < right.rows(); ++i) {
      const std::span<double> row = expected.exact.row(group.row_in(expected.exact.shape(), problem, i));
      for (int64_t j = 0; j < right.columns(); ++j) {
        row[j] = right(i, j);
        error = std::max(error, error_between(plain(i, j), right(i, j)));
        term_sum = std::max<double>(term_sum, sums(i, j));
      }
    }
#pragma omp critical
    {
      expected.yardstick_error = std::max(expected.yardstick_error, error);
      expected.term_sum = std::max(expected.term_sum, term_sum);
    }
  };
  record(CK_FMHA_O, exact.o, yardstick.o, terms.o);
  record(CK_FMHA_LSE, exact.lse, yardstick.lse, terms.lse);
  record(CK_FMHA_D, exact.d, yardstick.d, terms.d);
  record(CK_FMHA_DQ, exact.dq, yardstick.dq, terms.dq);
  record(CK_FMHA_DK, exact.dk, yardstick.dk, terms.dk);
  record(CK_FMHA_DV, exact.dv, yardstick.dv, terms.dv);
}

}  // namespace

Reference make_reference(const Case& problem, int seed) {
  Reference reference;
  for (const Slot slot : {CK_FMHA_Q, CK_FMHA_K, CK_FMHA_V, CK_FMHA_DO}) {
    reference.inputs[slot] = make_input(problem, slot, seed);
  }
  for (const Slot slot : {CK_FMHA_O, CK_FMHA_LSE, CK_FMHA_D, CK_FMHA_DQ, CK_FMHA_DK, CK_FMHA_DV}) {
    reference.outputs[slot] = {.exact = HostTensor<double>(distinct_shape(problem, slot)),
                               .is_gradient = slot != CK_FMHA_O && slot != CK_FMHA_LSE};
  }
  const size_t groups = distinct_shape(problem, CK_FMHA_K)[batch_axis] * problem.heads_k;
#pragma omp taskloop shared(problem, reference)
  for (size_t index = 0; index < groups; ++index) {
    const auto group = static_cast<int64_t>(index);
    add_group(problem, {group / problem.heads_k, group % problem.heads_k}, reference);
  }
  return reference;
}

}  // namespace ck::test
