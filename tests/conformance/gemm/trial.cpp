#include "conformance/gemm/trial.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "conformance/gemm/oracle.hpp"
#include "conformance/plans.hpp"
#include "conformance/suite.hpp"
#include "support/attribute_list.hpp"

namespace ck::test::gemm {
namespace {

using ckplan::Plan;

// A case, and all that can be worked out about it without the device.
struct Reference {
  Case problem;
  MemoryMap map;
  std::vector<ProductViews> products;
  std::vector<Expectation> expected;
};

Reference make_reference(const Case& problem) {
  Reference reference{problem, map_memory(problem), {}, {}};
  reference.products = products_of(problem, reference.map);
  for (const ProductViews& product : reference.products)
    reference.expected.push_back(expect(product, problem.epilogue, suite().seed));
  return reference;
}

std::string shortened(const std::string& text) { return text.substr(0, 400); }

class Trial {
 public:
  Trial(const Case& problem, const MemoryMap& map)
      : problem_(problem),
        map_(map),
        arena_(suite().tensor_memory, map.slab_bytes, map.spread),
        attributes_(attributes_of(problem) + placement_attributes(problem, map)) {
    if (!problem.is_ragged()) return;
    const View& view = map.slots.at(CK_GROUPED_GEMM_OFFSETS);
    HostTensor<double> offsets(view.shape);
    std::ranges::copy(problem.offsets, offsets.values().begin());
    arena_.write(view, offsets);
  }

  // What belongs to no product, such as the rows past the last offset or C where BETA is 0, stays NaN.
  void check(const Reference& reference) {
    INFO("attributes: " << shortened(attributes_));
    for (const ProductViews& product : reference.products) {
      for (const View& view : {product.a, product.b, product.bias}) write_values(view);
    }
    for (Plan& plan : forced_plans(problem_.op(), attributes_)) {
      INFO("kernel " << plan.info().kernel << ", with a workspace of " << plan.info().workspace_bytes
                     << " bytes");
      reset_outputs(reference.products);
      run_on_workspace(bound(std::move(plan)));
      check_outputs(reference);
    }
    if (problem_.repeats) check_repeat(reference);
  }

  void check_bad_offsets(const std::string& complaint) {
    for (Plan& plan : forced_plans(problem_.op(), attributes_)) {
      INFO("kernel " << plan.info().kernel);
      arena_.upload();
      if (suite().is_cpu()) {
        CHECK_THROWS_WITH(bound(std::move(plan)).execute(), Catch::Matchers::ContainsSubstring(complaint));
        arena_.download();
      } else {
        run_on_workspace(bound(std::move(plan)));
        arena_.accept(map_.slots.at(CK_GEMM_E));
      }
      check_no_stray_write();
    }
  }

 private:
  void write_values(const View& view) { arena_.write(view, values_in(view, suite().seed)); }

  void reset_outputs(const std::vector<ProductViews>& products) {
    for (const ProductViews& product : products) {
      arena_.fill(product.e, std::numeric_limits<float>::quiet_NaN());
      write_values(product.c);
    }
    arena_.upload();
  }

  // Tensors without elements stay unbound.
  [[nodiscard]] Plan bound(Plan plan) const {
    for (const auto& [slot, view] : map_.slots) {
      if (std::ranges::count(view.shape, 0) == 0) plan.set_tensor(slot, arena_.pointer(view));
    }
    if (problem_.epilogue.sets_scalars) {
      plan.set_real(CK_GEMM_ALPHA, problem_.epilogue.alpha);
      plan.set_real(CK_GEMM_BETA, problem_.epilogue.beta);
    }
    return plan;
  }

  void run_on_workspace(Plan plan) {
    execute_on_guarded_workspace(plan);
    arena_.download();
  }

  void check_repeat(const Reference& reference) {
    const Plan plan = bound({problem_.op(), suite().device, AttributeList(attributes_).attributes()});
    INFO("kernel " << plan.info().kernel << ", twice with no workspace");
    const auto run = [&] {
      reset_outputs(reference.products);
      plan.execute();
      arena_.download();
      return check_outputs(reference);
    };
    const std::vector<float> first = run();
    const bool gives_same_values = run() == first;
    CHECK(gives_same_values);
  }

  // Each product is judged by itself, so one without terms must be zero. Returns all outputs.
  std::vector<float> check_outputs(const Reference& reference) {
    std::vector<float> outputs;
    std::optional<std::pair<size_t, Verdict>> first_failure;
    for (size_t index = 0; index < reference.products.size(); ++index) {
      const HostTensor<float> result = arena_.accept(reference.products[index].e);
      const Verdict verdict = judge(result, problem_.output_type(), reference.expected[index]);
      if (!verdict.passes && !first_failure) first_failure.emplace(index, verdict);
      if (problem_.repeats) std::ranges::copy(result.values(), std::back_inserter(outputs));
    }
    if (first_failure) FAIL_CHECK("E of product " << first_failure->first << ' ' << first_failure->second);
    check_no_stray_write();
    return outputs;
  }

  void check_no_stray_write() const {
    if (const auto offset = arena_.first_stray_write()) {
      const auto [slot, distance] = nearest_view(map_.slots, *offset);
      FAIL_CHECK("an input, gap or guard band changed, " << distance << " bytes from the pointer of slot "
                                                         << slot);
    }
  }

  const Case& problem_;
  const MemoryMap& map_;
  Arena arena_;
  std::string attributes_;
};

bool is_wanted(const Case& problem) {
  return suite().kernels.contains(problem.op()) && describe(problem).find(suite().only) != std::string::npos;
}

// All kernels that take a case share the limit. One that is scaled down is still planned at its full size.
Case within_work_limit(const Case& problem) {
  if (!suite().has_work_limit()) return problem;
  INFO(shortened(describe(problem)));
  const auto kernels = static_cast<double>(kernels_that_take(problem).size());
  CHECK(kernels > 0);
  return scaled_down(problem, suite().work_limit / kernels);
}

}  // namespace

std::vector<std::string> kernels_that_take(const Case& problem) {
  std::vector<std::string> names;
  const std::string forcing =
      attributes_of(problem) + placement_attributes(problem, map_memory(problem)) + " kernel=";
  for (const std::string& kernel : suite().kernels_of(problem.op())) {
    if (plan_if_supported(problem.op(), forcing + kernel)) names.push_back(kernel);
  }
  return names;
}

void check_cases(std::vector<Case> cases) {
  std::erase_if(cases, std::not_fn(is_wanted));
  if (cases.empty()) SKIP("the device has no kernel of the op, or --only leaves no case");
  std::vector<Case> scaled;
  std::ranges::transform(cases, std::back_inserter(scaled), within_work_limit);

  std::vector<Reference> references(cases.size());
#pragma omp parallel for schedule(dynamic)
  for (size_t index = 0; index < cases.size(); ++index) references[index] = make_reference(scaled[index]);

  for (size_t index = 0; index < cases.size(); ++index) {
    INFO(suite().how_to_repeat(shortened(describe(cases[index]))));
    const Reference& reference = references[index];
    try {
      Trial(reference.problem, reference.map).check(reference);
    } catch (const ckplan::Error& error) {
      if (error.status() == CK_ERROR_OUT_OF_MEMORY && reference.problem.far_axis) SKIP(error.what());
      if (error.status() != CK_ERROR_UNSUPPORTED) throw;
      FAIL_CHECK(error.what());
    }
  }
}

void check_in_alternating_types(std::vector<Case> cases) {
  // The second term shifts the turns, so that they don't fall in step with the loops that made the list.
  for (size_t index = 0; index < cases.size(); ++index)
    cases[index].type = all_types[(index + (index / 7)) % all_types.size()];
  check_cases(std::move(cases));
}

void check_bad_offsets(const Case& problem, const std::string& complaint) {
  if (!suite().kernels.contains(problem.op())) SKIP("the device has no kernel of the op");
  if (!is_wanted(problem)) return;
  INFO(suite().how_to_repeat(describe(problem)));
  const MemoryMap map = map_memory(problem);
  Trial(problem, map).check_bad_offsets(complaint);
}

}  // namespace ck::test::gemm
