#include "conformance/gemm/oracle.hpp"

#include <cmath>
#include <numbers>

#include "conformance/matrix.hpp"
#include "conformance/random.hpp"

namespace ck::test::gemm {
namespace {

// None is denormal in fp16, since the matrix instructions of gfx90a read those as 0.
float value_at(const View& view, int64_t row, int64_t column, int seed) {
  const int64_t elements = (row * view.strides[position_axis]) + (column * view.strides[channel_axis]);
  const float value = Random(seed).branch(view.origin + (elements * traits_of(view.type).bytes)).bell();
  return std::abs(value) < 0x1p-14F ? 0 : round_to(view.type, value);
}

// Zeros for a view that the case doesn't have.
Matrix<float> matrix_in(const View& view, int64_t rows, int64_t columns, int seed) {
  if (view.shape[channel_axis] == 0) return {rows, columns};
  return {rows, columns, [&](int64_t i, int64_t j) { return value_at(view, i, j, seed); }};
}

template <class Real>
Real activated(Activation activation, Real x) {
  switch (activation) {
    case Activation::relu: return std::max(x, Real{0});
    case Activation::gelu: return x * std::erfc(-x / std::numbers::sqrt2_v<Real>) / 2;
    case Activation::silu: return x / (1 + std::exp(-x));
    case Activation::tanh: return std::tanh(x);
    case Activation::sigmoid: return 1 / (1 + std::exp(-x));
    case Activation::none: break;
  }
  return x;
}

}  // namespace

HostTensor<float> values_in(const View& view, int seed) {
  HostTensor<float> values(view.shape);
  for_each_row(view.shape, [&](const Axes& row) {
    for (int64_t column = 0; float& value : values.row(row))
      value = value_at(view, row[position_axis], column++, seed);
  });
  return values;
}

Expectation expect(const ProductViews& product, const Epilogue& epilogue, int seed) {
  const int64_t m = product.e.shape[position_axis];
  const int64_t n = product.e.shape[channel_axis];
  const int64_t k = product.a.shape[channel_axis];
  const Matrix<float> a = matrix_in(product.a, m, k, seed);
  const Matrix<float> b = matrix_in(product.b, k, n, seed);
  const Matrix<float> c = matrix_in(product.c, m, n, seed);
  const Matrix<float> bias = matrix_in(product.bias, 1, n, seed);
  const auto magnitude = [](float value) { return std::abs(value); };
  const Matrix<double> exact_sums = Matrix<double>(a) * Matrix<double>(b);
  const Matrix<float> plain_sums = a * b;
  const Matrix<float> term_sums = a.map(magnitude) * b.map(magnitude);

  Expectation expected{.exact = HostTensor<double>(product.e.shape)};
  for (int64_t i = 0; i < m; ++i) {
    for (int64_t j = 0; j < n; ++j) {
      const auto output = [&]<class Real>(Real sum) {
        return activated(epilogue.activation,
                         (epilogue.alpha * sum) + (Real{epilogue.beta} * c(i, j)) + bias(0, j));
      };
      const double exact = expected.exact.values()[(i * n) + j] = output(exact_sums(i, j));
      const float plain = round_to(product.e.type, output(plain_sums(i, j)));
      const double terms = std::abs(epilogue.alpha * term_sums(i, j)) + std::abs(epilogue.beta * c(i, j)) +
                           std::abs(bias(0, j));
      expected.yardstick_error = std::max(expected.yardstick_error, error_between(plain, exact));
      expected.term_sum = std::max(expected.term_sum, terms);
    }
  }
  return expected;
}

}  // namespace ck::test::gemm
