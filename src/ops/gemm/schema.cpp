#include "ops/gemm/schema.hpp"

#include <limits>

#include "ops/gemm/planner.hpp"
#include "ops/gemm/slots.hpp"

namespace ck::gemm {
namespace {

constexpr AttributeDef type_attribute(std::string_view name, std::string_view derived,
                                      std::string_view help) {
  return {.name = name, .kind = CK_KIND_WORD, .words = float_type_names, .derived = derived, .help = help};
}

constexpr AttributeDef factor_attribute(std::string_view name, double fallback, std::string_view help) {
  constexpr double largest = std::numeric_limits<float>::max();
  return {.name = name,
          .kind = CK_KIND_REAL,
          .min = -largest,
          .max = largest,
          .fallback = fallback,
          .help = help};
}

constexpr AttributeDef sizes_attribute(std::string_view name, std::string_view derived,
                                       std::string_view help) {
  return {.name = name, .kind = CK_KIND_LIST, .derived = derived, .help = help};
}

constexpr AttributeDef layout_attribute(std::string_view name, std::string_view strides,
                                        std::string_view help) {
  AttributeDef def = choice_attribute(name, layout_names, help);
  def.shorthand_for = strides;
  return def;
}

constexpr auto tuned_splits = std::to_array<int64_t>({1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128});

constexpr AttributeDef split_attribute{
    .name = "split_k",
    .min = 1,
    .max = max_split_k,
    .derived = "the kernel's choice",
    .help = "into how many parts K is cut, to be summed side by side; at most K",
    .tuned = tuned_splits};

std::vector<AttributeDef> with_operand_attributes(std::vector<AttributeDef> defs) {
  defs.insert(defs.begin(), type_attribute("dtype", required, "the type of A and B"));
  defs.insert(defs.end(),
              {type_attribute("out_dtype", "dtype", "the type of E: dtype or fp32"),
               layout_attribute("a_layout", "A.strides", "whether A's rows or columns are contiguous"),
               layout_attribute("b_layout", "B.strides", "whether B's rows or columns are contiguous"),
               split_attribute});
  return defs;
}

std::vector<AttributeDef> gemm_attributes() {
  return with_operand_attributes({
      integer_attribute("m", 0, max_size, required, "the rows of A and E"),
      integer_attribute("n", 0, max_size, required, "the columns of B and E"),
      integer_attribute("k", 0, max_size, required, "the columns of A and rows of B"),
      integer_attribute("batch", 0, max_size, "no such axis", "the length of a first axis of A, B, C and E"),
      factor_attribute("alpha", 1, "the first value of ALPHA"),
      factor_attribute("beta", 0, "the first value of BETA; at 0 the plan has no C"),
      flag_attribute("has_bias", "BIAS is added to every row"),
      type_attribute("bias_dtype", "dtype", "the type of BIAS: dtype or fp32"),
      choice_attribute("activation", activation_names, "what is applied last"),
  });
}

std::vector<AttributeDef> grouped_attributes() {
  return with_operand_attributes({
      choice_attribute("form", form_names, "unrelated products, or groups that share out the rows or K"),
      integer_attribute("groups", 1, max_groups, "the length of the lists", "the number of groups"),
      integer_attribute("m", 0, max_size, "group_m", "each group's M; for ragged_m, that of all together"),
      integer_attribute("n", 0, max_size, "group_n", "each group's N"),
      integer_attribute("k", 0, max_size, "group_k", "each group's K; for ragged_k, that of all together"),
      sizes_attribute("group_m", "m", "list form: M, group by group"),
      sizes_attribute("group_n", "n", "list form: N, group by group"),
      sizes_attribute("group_k", "k", "list form: K, group by group"),
  });
}

}  // namespace

std::vector<Op> make_ops() {
  return {with_common_attributes({.name = gemm_op,
                                  .help = "E = activation(alpha A B + beta C + bias)",
                                  .attributes = gemm_attributes(),
                                  .tensors = gemm_tensor_defs,
                                  .scalars = gemm_scalar_defs,
                                  .plan = plan_gemm}),
          with_common_attributes({.name = grouped_op,
                                  .help = "E = A B for many groups of different sizes",
                                  .attributes = grouped_attributes(),
                                  .tensors = grouped_tensor_defs,
                                  .scalars = {},
                                  .plan = plan_grouped})};
}

}  // namespace ck::gemm
