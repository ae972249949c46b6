// Group mode. In every case the rows that belong to no sequence are NaN in the inputs, and 0 in the outputs.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>

#include "conformance/attention/run.hpp"
#include "conformance/attention/variants.hpp"

namespace ck::test {
namespace {

// The case on these sequences, with the longest of them declared.
Case packed(const Packing& queries, const Packing& keys, Case problem = {}) {
  const auto longest = [](const Packing& packing) {
    return packing.lengths.empty() ? 0 : std::ranges::max(packing.lengths);
  };
  problem.batch = static_cast<int>(queries.lengths.size());
  problem.seqlen_q = longest(queries);
  problem.seqlen_k = longest(keys);
  problem.group = {queries, keys};
  return problem;
}

TEST_CASE("packed sequences, plain and with all features", "[attention][features][group][quick]") {
  std::vector<Case> cases;
  for (const Features& features : {Features{}, all_with_bias, all_with_alibi}) {
    cases.push_back(packed({{70, 0, 129, 5}, 3, 5}, {{130, 9, 64, 0}, 2, 1},
                           {.heads_k = 1, .mask = bottom_right(), .features = features}));
  }
  check_in_alternating_types(in_both_widths(cases));
}

TEST_CASE("each packed sequence has its own diagonal", "[attention][features][group]") {
  std::vector<Case> cases;
  for (const Mask& mask : {Mask{}, top_left(), bottom_right(), bottom_right(40, 3), generic(5, 70)}) {
    for (const Bias bias : {Bias::none, Bias::alibi}) {
      cases.push_back(
          packed({{1, 200, 64, 65}}, {{257, 63, 64, 128}}, {.mask = mask, .features = {.bias = bias}}));
    }
  }
  check_in_alternating_types(cases);
}

TEST_CASE("each feature on packed sequences", "[attention][features][group]") {
  std::vector<Case> cases;
  cases.reserve(single_features.size() + score_broadcasts.size());
  for (const Features& features : single_features)
    cases.push_back(packed({{33, 130, 1}, 2}, {{70, 20, 129}, 7}, {.features = features}));
  for (const Layout& layout : score_broadcasts) {
    cases.push_back(packed({{33, 70, 1}}, {{70, 20, 9}},
                           {.hdim_q = 16,
                            .features = all_with_bias,
                            .layouts = {{CK_FMHA_BIAS, layout}, {CK_FMHA_MASK, layout}}}));
  }
  check_in_alternating_types(cases);
}

TEST_CASE("gaps between packed sequences, and rows after the last", "[attention][features][group]") {
  check_in_every_type({
      packed({{40, 70}, 0, 5}, {{40, 70}, 0, 5}),
      packed({{40, 70}, 1}, {{65, 3}}),
      packed({{40, 70}}, {{65, 3}, 1}),
      packed({{40, 70}, 300, 200}, {{65, 3}, 200, 300}),
  });
}

TEST_CASE("empty packed sequences, and none at all", "[attention][features][group]") {
  std::vector<Case> cases;
  for (const Features& features : {Features{}, all_with_bias}) {
    cases.push_back(packed({{0, 0, 20, 0, 9, 0}}, {{0, 7, 30, 0, 0, 0}}, {.features = features}));
    cases.push_back(packed({{0, 0}}, {{0, 0}}, {.features = features}));
    cases.push_back(packed({{0, 0}, 2, 3}, {{0, 0}, 1, 4}, {.features = features}));
    cases.push_back(packed({{}, 0, 5}, {{}, 0, 5}, {.features = features}));
  }
  check_in_alternating_types(cases);
}

TEST_CASE("a packed sequence longer than declared is computed whole", "[attention][features][group]") {
  std::vector<Case> cases;
  for (const int declared : {0, 1, 64}) {
    for (const Features& features :
         {Features{}, Features{.bias = Bias::alibi, .softcap = 5, .has_sinks = true}}) {
      Case& problem = cases.emplace_back(
          packed({{20, 300}}, {{270, 200}}, {.mask = bottom_right(), .features = features}));
      problem.seqlen_q = problem.seqlen_k = declared;
    }
  }
  check_in_alternating_types(cases);
}

TEST_CASE("packed sequences in each layout", "[attention][features][group]") {
  const Packing packing{{33, 70}, 1, 2};
  std::vector<Case> cases{packed(packing, packing, {.heads_q = 4, .heads_k = 2, .is_packed = true})};
  for (const Layout& layout : any_tensor_layouts)
    cases.push_back(packed(packing, packing, {.features = all_with_bias, .layouts = everywhere(layout)}));
  check_in_alternating_types(cases);
}

TEST_CASE("offsets beyond 2^31 elements in packed sequences", "[attention][features][group]") {
  check_far_cases({packed({{30, 70}}, {{60, 40}}, {.features = all_with_alibi, .far_axis = position_axis})});
}

TEST_CASE("deterministic runs on packed sequences give the same bits", "[attention][features][group]") {
  Case problem = packed({{130, 0, 70}}, {{200, 3, 129}},
                        {.heads_q = 4,
                         .heads_k = 1,
                         .hdim_q = 32,
                         .features = all_with_bias,
                         .layouts = {{CK_FMHA_BIAS, score_broadcasts[0b1010]}},
                         .executions = 5});
  problem.features.is_deterministic = true;
  check_cases({problem});
}

}  // namespace
}  // namespace ck::test
