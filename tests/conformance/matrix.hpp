// Just enough linear algebra to write formulas down plainly.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace ck::test {

template <class Real>
class Matrix {
 public:
  Matrix() = default;
  Matrix(int64_t rows, int64_t columns) : rows_(rows), columns_(columns), values_(rows * columns) {}

  // Element (i, j) is formula(i, j).
  template <class Formula>
  Matrix(int64_t rows, int64_t columns, Formula formula) : Matrix(rows, columns) {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) (*this)(i, j) = static_cast<Real>(formula(i, j));
    }
  }

  template <class Other>
  explicit Matrix(const Matrix<Other>& other) : Matrix(other.rows(), other.columns(), std::cref(other)) {}

  [[nodiscard]] int64_t rows() const { return rows_; }
  [[nodiscard]] int64_t columns() const { return columns_; }
  Real& operator()(int64_t i, int64_t j) { return values_[(i * columns_) + j]; }
  Real operator()(int64_t i, int64_t j) const { return values_[(i * columns_) + j]; }

  template <class Function>
  [[nodiscard]] Matrix map(Function function) const {
    return {rows_, columns_, [&](int64_t i, int64_t j) { return function((*this)(i, j)); }};
  }

  // Element by element, with a matrix of the same shape.
  template <class Function>
  [[nodiscard]] Matrix zip(const Matrix& other, Function function) const {
    return {rows_, columns_, [&](int64_t i, int64_t j) { return function((*this)(i, j), other(i, j)); }};
  }

  [[nodiscard]] Matrix transposed() const {
    return {columns_, rows_, [&](int64_t i, int64_t j) { return (*this)(j, i); }};
  }

  friend Matrix operator*(const Matrix& a, const Matrix& b) {
    Matrix product(a.rows_, b.columns_);
    for (int64_t i = 0; i < a.rows_; ++i) {
      for (int64_t k = 0; k < a.columns_; ++k) {
        const Real factor = a(i, k);
        if (factor == 0) continue;
#pragma omp simd
        for (int64_t j = 0; j < b.columns_; ++j) product(i, j) += factor * b(k, j);
      }
    }
    return product;
  }

  // One column: the dot product of each row of `a` with the same row of `b`.
  friend Matrix row_dots(const Matrix& a, const Matrix& b) {
    Matrix dots(a.rows_, 1);
    for (int64_t i = 0; i < a.rows_; ++i) {
      for (int64_t j = 0; j < a.columns_; ++j) dots(i, 0) += a(i, j) * b(i, j);
    }
    return dots;
  }

 private:
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  std::vector<Real> values_;
};

}  // namespace ck::test
