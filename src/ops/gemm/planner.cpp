#include "ops/gemm/planner.hpp"

#include "base/message.hpp"
#include "ops/gemm/operands.hpp"
#include "ops/gemm/slots.hpp"

namespace ck::gemm {
namespace {

struct SizeDef {
  std::string_view for_all;
  std::string_view for_each;
  int Product::* size;
};

constexpr std::array<SizeDef, 3> size_defs{
    {{"m", "group_m", &Product::m}, {"n", "group_n", &Product::n}, {"k", "group_k", &Product::k}}};

// The declared ranges keep every one inside an int.
int int_attribute(const Attributes& attributes, std::string_view name) {
  return static_cast<int>(attributes.integer(name));
}

DataType plan_wider_type(const Attributes& attributes, std::string_view name, DataType inputs) {
  const DataType type = attributes.choice(name, inputs);
  if (type != inputs && type != DataType::fp32) {
    reject("{} is {}, but must be fp32 or the inputs' {}", name, name_of(type), name_of(inputs));
  }
  return type;
}

int count_groups(const Attributes& attributes) {
  if (attributes.has("groups")) return int_attribute(attributes, "groups");
  for (const SizeDef& def : size_defs) {
    const size_t length = attributes.list(def.for_each).size();
    if (length > max_groups)
      reject("{} lists {} groups, but {} is the most", def.for_each, length, max_groups);
    if (length > 0) return static_cast<int>(length);
  }
  reject("grouped_gemm needs the attribute 'groups', or sizes listed in group_m, group_n or group_k");
}

void plan_group_sizes(const Attributes& attributes, const SizeDef& def, Problem& problem) {
  const std::span<const int64_t> sizes = attributes.list(def.for_each);
  if (problem.is_ragged() && !sizes.empty()) {
    reject("{} belongs to form=list: a ragged form takes {} and OFFSETS", def.for_each, def.for_all);
  }
  if (attributes.has(def.for_all)) {
    if (!sizes.empty()) reject("{} and {} give the same size: give one of them", def.for_all, def.for_each);
    for (Product& shape : problem.shapes) shape.*def.size = int_attribute(attributes, def.for_all);
    return;
  }
  if (sizes.empty())
    reject("grouped_gemm needs the attribute '{}', or in a list '{}'", def.for_all, def.for_each);
  if (sizes.size() < problem.shapes.size()) {
    reject("group {}: {} has no entry for it, but needs one for each of the {} groups", sizes.size(),
           def.for_each, problem.count);
  }
  if (sizes.size() > problem.shapes.size()) {
    reject("group {0}: {1} has an entry for it, but there are only {0} groups", problem.count, def.for_each);
  }
  for (size_t group = 0; group < sizes.size(); ++group) {
    if (sizes[group] < 0 || sizes[group] > max_size) {
      reject("group {}: {} is {}, but must be from 0 to {}", group, def.for_each, sizes[group], max_size);
    }
    problem.shapes[group].*def.size = static_cast<int>(sizes[group]);
  }
}

// A product without terms or without outputs has nothing to split, so it stands in no other's way.
void check_split_k(const Problem& problem) {
  for (size_t group = 0; group < problem.shapes.size(); ++group) {
    const Product& shape = problem.shapes[group];
    if (shape.m == 0 || shape.n == 0 || shape.k == 0 || problem.split_k <= shape.k) continue;
    reject("{}split_k is {}, but can't be more than K, which is {}",
           problem.form == Form::list ? fmt::format("group {}: ", group) : "", problem.split_k, shape.k);
  }
}

void describe_products(Problem& problem) {
  for (size_t group = 0; group < problem.shapes.size(); ++group) {
    const auto slots = std::span(problem.tensors).subspan(slots_per_group * group);
    Product& shape = problem.shapes[group];
    shape.a = matrix_of(slots[CK_GEMM_A].desc);
    shape.b = matrix_of(slots[CK_GEMM_B].desc);
    shape.e = matrix_of(slots[CK_GEMM_E].desc);
    shape.first_output = problem.output_count;
    problem.output_count += slots[CK_GEMM_E].desc.element_count();
    if (problem.output_count > max_tensor_bytes)
      reject("group {}: the outputs so far pass 2^48 elements", group);
    problem.flops += 2.0 * shape.m * shape.n * shape.k * (problem.form == Form::batched ? problem.count : 1);
  }
}

// All that follows from the form, the sizes and the epilogue.
void complete(const Attributes& attributes, Problem& problem) {
  problem.dtype = attributes.choice<DataType>("dtype");
  problem.out_dtype = plan_wider_type(attributes, "out_dtype", problem.dtype);
  problem.split_k = int_attribute(attributes, "split_k");
  check_split_k(problem);
  problem.tensors = plan_tensors(problem, attributes);
  describe_products(problem);
  describe_operands(problem, int_attribute(attributes, "alignment"));
}

}  // namespace

std::unique_ptr<Problem> plan_gemm(const Attributes& attributes) {
  auto problem = std::make_unique<Problem>();
  problem->count = attributes.has("batch") ? int_attribute(attributes, "batch") : 1;
  Product& shape = problem->shapes.emplace_back();
  for (const SizeDef& def : size_defs) shape.*def.size = int_attribute(attributes, def.for_all);

  problem->has_c = attributes.real("beta") != 0;
  problem->has_bias = attributes.flag("has_bias");
  problem->bias_dtype = plan_wider_type(attributes, "bias_dtype", attributes.choice<DataType>("dtype"));
  problem->activation = attributes.choice<Activation>("activation");
  problem->scalars = {
      {gemm_scalar_defs[CK_GEMM_ALPHA].name, CK_USE_OPTIONAL, CK_KIND_REAL},
      {gemm_scalar_defs[CK_GEMM_BETA].name, problem->has_c ? CK_USE_OPTIONAL : CK_USE_UNUSED, CK_KIND_REAL}};
  problem->initial_scalars[CK_GEMM_ALPHA].real = attributes.real("alpha");
  problem->initial_scalars[CK_GEMM_BETA].real = attributes.real("beta");
  complete(attributes, *problem);
  return problem;
}

std::unique_ptr<Problem> plan_grouped(const Attributes& attributes) {
  auto problem = std::make_unique<Problem>();
  problem->form = attributes.choice<Form>("form");
  problem->count = count_groups(attributes);
  problem->shapes.resize(problem->is_ragged() ? 1 : problem->count);
  for (const SizeDef& def : size_defs) plan_group_sizes(attributes, def, *problem);
  complete(attributes, *problem);
  return problem;
}

}  // namespace ck::gemm
