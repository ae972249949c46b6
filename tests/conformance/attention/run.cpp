#include "conformance/attention/run.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>

#include "conformance/attention/dropout.hpp"
#include "conformance/attention/trial.hpp"
#include "conformance/suite.hpp"
#include "support/attribute_list.hpp"

namespace ck::test {
namespace {

using ckplan::Plan;

std::vector<ElementType> offered_types() {
  if (suite().is_cpu()) return {ElementType::bf16, ElementType::fp16, ElementType::fp32};
  return {ElementType::bf16, ElementType::fp16};
}

bool has_offered_type(const Case& problem) { return std::ranges::count(offered_types(), problem.type) > 0; }

// A case that is too much work for the device is still planned at its full size.
Case within_work_limit(const Case& problem) {
  Case smaller = scaled_down(problem, suite().work_limit);
  if (describe(smaller) != describe(problem)) {
    INFO(describe(problem));
    for (const auto& [op, kernels] : suite().kernels) {
      if (!op.starts_with("fmha_")) continue;
      CHECK_NOTHROW(Plan(op, suite().device, AttributeList(attributes_of(problem)).attributes()));
    }
  }
  return smaller;
}

}  // namespace

void check_cases(std::vector<Case> cases) {
  std::erase_if(cases, [](const Case& problem) {
    return !has_offered_type(problem) || describe(problem).find(suite().only) == std::string::npos;
  });
  if (cases.empty()) SKIP("no case is left for this device and --only");

  std::vector<Case> scaled;
  std::ranges::transform(cases, std::back_inserter(scaled), within_work_limit);

  // Drawn by the CPU for every device, which must then agree with it.
  std::vector<HostTensor<float>> kept(cases.size());
  for (size_t index = 0; index < cases.size(); ++index) {
    if (scaled[index].features.dropout_p > 0) kept[index] = draw_kept_scores(scaled[index], "cpu");
  }

  std::vector<Reference> references(cases.size());
#pragma omp parallel
#pragma omp single
#pragma omp taskloop grainsize(1) shared(scaled, kept, references)
  for (size_t index = 0; index < scaled.size(); ++index)
    references[index] = make_reference(scaled[index], suite().seed, kept[index]);

  for (size_t index = 0; index < cases.size(); ++index) {
    INFO(suite().how_to_repeat(describe(cases[index])));
    check_on_device(scaled[index], references[index]);
  }
}

void check_in_every_type(const std::vector<Case>& cases) {
  std::vector<Case> typed;
  for (const Case& problem : cases) {
    for (const ElementType type : offered_types()) typed.emplace_back(problem).type = type;
  }
  check_cases(typed);
}

void check_in_alternating_types(std::vector<Case> cases) {
  const std::vector<ElementType> types = offered_types();
  // The second term shifts the turns, so that they don't fall in step with the loops that made the list.
  for (size_t index = 0; index < cases.size(); ++index)
    cases[index].type = types[(index + (index / 7)) % types.size()];
  check_cases(std::move(cases));
}

void check_far_cases(std::vector<Case> cases) try {
  check_in_alternating_types(std::move(cases));
} catch (const ckplan::Error& error) {
  if (error.status() != CK_ERROR_OUT_OF_MEMORY) throw;
  SKIP(error.what());
}

}  // namespace ck::test
