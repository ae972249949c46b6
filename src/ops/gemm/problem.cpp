#include "ops/gemm/problem.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/message.hpp"

namespace ck::gemm {
namespace {

Epilogue bound_epilogue(const Problem& problem, const Bindings& bindings) {
  const auto matrix = [&](ck_gemm_tensor slot) {
    return matrix_of(problem.tensors[slot].desc, bindings.tensor(slot));
  };
  const auto beta = static_cast<float>(bindings.scalars[CK_GEMM_BETA].real);
  return {.alpha = static_cast<float>(bindings.scalars[CK_GEMM_ALPHA].real),
          .beta = beta,
          .c = beta == 0 ? Matrix{} : matrix(CK_GEMM_C),
          .bias = problem.has_bias ? matrix(CK_GEMM_BIAS) : Matrix{},
          .bias_is_fp32 = problem.bias_dtype == DataType::fp32,
          .activation = problem.activation};
}

}  // namespace

Matrix matrix_of(const TensorDesc& desc, void* data) {
  if (desc.element_count() == 0) return {data, 0, 0};
  return {data, desc.rank == 1 ? 0 : desc.strides[desc.rank - 2], desc.strides[desc.rank - 1]};
}

int64_t batch_stride_of(const TensorDesc& desc) {
  return desc.rank == 3 && desc.shape[0] > 1 && desc.element_count() > 0 ? desc.strides[0] : 0;
}

void Problem::set_scalar(Scalars& values, int slot, Scalar value) const {
  if (slot == CK_GEMM_BETA && !has_c && value.real != 0) {
    reject("BETA can't be {}: the plan has no C, since its attribute 'beta' is 0", value.real);
  }
  if (std::isnan(value.real) || std::abs(value.real) > std::numeric_limits<float>::max()) {
    reject("{} is {}, but must be finite in fp32", scalars[slot].name, value.real);
  }
  values[slot] = value;
}

// OFFSETS for groups that take turns at a half and at one and a half of an equal share.
std::vector<int32_t> Problem::sample_indices(int /*slot*/) const {
  const int64_t total = form == Form::ragged_m ? shapes[0].m : shapes[0].k;
  std::vector<int32_t> ends;
  for (int64_t done = 1; done <= count; ++done) {
    const int64_t halves = (2 * done) - (done < count ? done % 2 : 0);
    ends.push_back(static_cast<int32_t>(total * halves / (int64_t{2} * count)));
  }
  return ends;
}

Product Problem::listed_product(const Bindings& bindings, int group) const {
  const size_t first_slot = size_t{slots_per_group} * group;
  Product product = shapes[group];
  product.a.data = bindings.tensor(first_slot + CK_GEMM_A);
  product.b.data = bindings.tensor(first_slot + CK_GEMM_B);
  product.e.data = bindings.tensor(first_slot + CK_GEMM_E);
  return product;
}

Arguments Problem::arguments(const Bindings& bindings) const {
  Arguments arguments;
  arguments.form = form;
  arguments.product_count = form == Form::ragged_m ? count + 1 : count;
  arguments.input_size = static_cast<int>(size_of(dtype));
  arguments.output_size = static_cast<int>(size_of(out_dtype));
  arguments.output_count = output_count;
  if (form == Form::list) return arguments;

  const auto stride = [&](ck_gemm_tensor slot) { return batch_stride_of(tensors[slot].desc); };
  arguments.whole = listed_product(bindings, 0);
  arguments.batch_strides = {.a = stride(CK_GEMM_A), .b = stride(CK_GEMM_B), .e = stride(CK_GEMM_E)};
  if (is_ragged()) {
    arguments.offsets = {.data = bindings.tensor<const int32_t>(CK_GROUPED_GEMM_OFFSETS),
                         .stride = tensors[CK_GROUPED_GEMM_OFFSETS].desc.strides[0],
                         .groups = count,
                         .total = form == Form::ragged_m ? shapes[0].m : shapes[0].k};
  } else {
    arguments.first_epilogue = bound_epilogue(*this, bindings);
    if (arguments.first_epilogue.beta != 0) arguments.batch_strides.c = stride(CK_GEMM_C);
  }
  return arguments;
}

int64_t Problem::most_tiles(int tile_m, int tile_n) const {
  int64_t tiles = 0;
  for (const Product& shape : shapes) {
    int64_t row_tiles = ceil_div(shape.m, tile_m);
    // Each offset can cut one tile in two.
    if (form == Form::ragged_m) row_tiles = std::min<int64_t>(row_tiles + count, shape.m);
    tiles += row_tiles * ceil_div(shape.n, tile_n);
  }
  return form == Form::batched || form == Form::ragged_k ? tiles * count : tiles;
}

}  // namespace ck::gemm
