#include "kernels/portable/gemm_fit.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace ck::portable {
namespace {

using gemm::Layout;
using gemm::Product;

// `row_length` and `column_length` say which sizes of a product the operand has.
bool is_chunked(const gemm::Problem& problem, const gemm::Operand& operand, int Product::* row_length,
                int Product::* column_length) {
  const auto length = operand.layout == Layout::row ? row_length : column_length;
  return operand.layout != Layout::strided && operand.alignment >= chunk_bytes &&
         std::ranges::all_of(problem.shapes, [&](const Product& shape) {
           return shape.*length * size_of(problem.dtype) % chunk_bytes == 0;
         });
}

Refusal chunked_misfit(const gemm::Problem& problem) {
  if (is_chunked(problem, problem.a, &Product::k, &Product::m) &&
      is_chunked(problem, problem.b, &Product::n, &Product::k))
    return std::nullopt;
  return "it needs the rows or columns of A and B to start and end on multiples of 16 bytes";
}

int strict_steps(const Product& group, int splits) {
  return gemm::steps_per_split(group.k, strict::tiling.k, splits);
}

// Whether its loop turns more than once.
bool has_main_loop(const Product& group, int splits) {
  return strict_steps(group, splits) / strict::steps_per_turn > 1;
}

Refusal first_broken_rule(const Product& group, int splits) {
  struct Multiple {
    char name;
    int size;
    std::string_view of;
    int factor;
  };
  for (const auto& [name, size, of, factor] : {Multiple{'K', group.k, "A's vector width", strict::a_width},
                                               Multiple{'K', group.k, "B's vector width", strict::b_width},
                                               Multiple{'N', group.n, "E's vector width", strict::e_width},
                                               Multiple{'M', group.m, "the tile's", strict::tiling.m},
                                               Multiple{'N', group.n, "the tile's", strict::tiling.n}}) {
    if (size % factor != 0) return fmt::format("{} = {} is not a multiple of {} {}", name, size, of, factor);
  }
  const int steps = strict_steps(group, splits);
  if (group.k % (strict::tiling.k * splits) != 0) {
    return fmt::format("K = {} doesn't fill its {} steps of {} with split_k {}", group.k, steps,
                       strict::tiling.k, splits);
  }
  if (steps % strict::steps_per_turn != 0) {
    return fmt::format("K = {} with split_k {} takes {} steps, an odd number", group.k, splits, steps);
  }
  return std::nullopt;
}

Refusal strict_misfit(const gemm::Problem& problem, int splits) {
  if (problem.form != gemm::Form::list) return "it needs every group's sizes, which only the list form gives";
  if (problem.out_dtype != DataType::fp16) return "it writes only fp16";
  if (problem.a.layout != Layout::row || problem.b.layout != Layout::col || problem.e.layout != Layout::row)
    return "it takes A and E row-major, and B column-major";
  for (int group = 0; group < problem.count; ++group) {
    if (const Refusal rule = first_broken_rule(problem.shapes[group], splits))
      return fmt::format("group {}: {}", group, *rule);
  }
  const Product& first = problem.shapes.front();
  for (int group = 1; group < problem.count; ++group) {
    const bool has_one = has_main_loop(problem.shapes[group], splits);
    if (has_one == has_main_loop(first, splits)) continue;
    return fmt::format("group {}: K = {} with split_k {} has {} main loop, unlike K = {} in group 0", group,
                       problem.shapes[group].k, splits, has_one ? "a" : "no", first.k);
  }
  for (const auto& [name, operand, width] :
       {std::tuple('A', problem.a, strict::a_width), std::tuple('B', problem.b, strict::b_width),
        std::tuple('E', problem.e, strict::e_width)}) {
    if (operand.alignment < width * size_of(DataType::fp16))
      return fmt::format("it needs the pointers and strides of {} aligned to its vector width {}", name,
                         width);
  }
  return std::nullopt;
}

}  // namespace

Refusal misfit(Fit fit, const gemm::Problem& problem, int splits) {
  if (fit == Fit::any) return std::nullopt;
  return fit == Fit::chunked ? chunked_misfit(problem) : strict_misfit(problem, splits);
}

}  // namespace ck::portable
