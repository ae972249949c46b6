// Few queries against many keys, which back ends share out among blocks or threads.
#include <catch2/catch_test_macros.hpp>

#include "conformance/attention/run.hpp"
#include "conformance/attention/variants.hpp"

namespace ck::test {
namespace {

// The backward pass has no way of its own for these.
void check_forward(std::vector<Case> cases) {
  for (Case& problem : cases) problem.is_forward_only = true;
  check_in_alternating_types(std::move(cases));
}

TEST_CASE("few queries of grouped heads against many keys", "[attention][split]") {
  std::vector<Case> cases;
  // The rows of a group fill a part of a wave, several waves, and several tiles that split a query's heads.
  for (const auto& [queries, group] : {std::pair{1, 1}, {1, 4}, {4, 4}, {16, 4}, {5, 7}, {23, 6}, {1, 70}}) {
    for (const Mask& mask : {Mask{}, bottom_right(), bottom_right(700, 2), top_left()}) {
      cases.push_back({.batch = queries * group < 16 ? 3 : 1,
                       .heads_q = 2 * group,
                       .heads_k = 2,
                       .seqlen_q = queries,
                       .seqlen_k = 1100 + queries,
                       .mask = mask});
    }
  }
  check_forward(cases);
}

TEST_CASE("a few tiles of queries against many keys", "[attention][split][features]") {
  std::vector<Case> cases;
  for (const Mask& mask : {Mask{}, bottom_right(), generic(-1, 900)})
    cases.push_back(
        {.batch = 1, .heads_k = 1, .seqlen_q = 140, .seqlen_k = 1700, .hdim_v = 45, .mask = mask});
  cases.push_back({.batch = 1, .heads_q = 1, .seqlen_q = 1500, .seqlen_k = 1400, .mask = bottom_right()});
  check_forward(with_each(std::array{Features{}, all_with_alibi}, cases));
}

TEST_CASE("split keys at every head dimension", "[attention][split]") {
  const std::vector<Case> cases{{.batch = 1, .heads_q = 8, .heads_k = 1, .seqlen_q = 3, .seqlen_k = 1300}};
  check_forward(in_every_width(cases));
  check_forward(in_widths(cases, {{1, 1}, {72, 48}, {33, 131}}));
}

// With one head of keys, no gap lies between the rows.
TEST_CASE("split keys whose rows are not aligned", "[attention][split][features]") {
  const std::vector<Case> cases{
      {.batch = 2, .heads_q = 2, .heads_k = 1, .seqlen_q = 1, .seqlen_k = 1501},
      {.batch = 1, .heads_q = 3, .heads_k = 3, .seqlen_q = 2, .seqlen_k = 901, .mask = bottom_right(700, 0)}};
  check_forward(in_widths(cases, {{9, 7}, {63, 65}, {79, 73}, {100, 122}, {255, 249}}));
  check_forward(with_each(std::array{Features{.hidden = Hidden::nan_keys}}, in_widths(cases, {{45, 51}})));
  check_forward({packed({{1, 2, 1}, 1, 1}, {{700, 33, 301}, 3, 2},
                        {.heads_q = 2, .heads_k = 1, .hdim_q = 43, .hdim_v = 75})});
}

TEST_CASE("so many split keys that they take turns in a block", "[attention][split][scale]") {
  const std::vector<Case> cases{{.batch = 3, .heads_q = 1, .heads_k = 1, .seqlen_q = 1, .seqlen_k = 40001},
                                {.batch = 11, .heads_q = 2, .heads_k = 2, .seqlen_q = 1, .seqlen_k = 5003}};
  check_forward(in_widths(cases, {{40, 40}, {43, 45}}));
}

TEST_CASE("split keys with each feature, and all together", "[attention][split][features]") {
  const std::vector<Case> cases{
      {.heads_q = 6, .heads_k = 1, .seqlen_q = 5, .seqlen_k = 700, .mask = bottom_right()}};
  check_forward(with_each(single_features, cases));
  check_forward(in_both_widths(with_all_features(cases)));
  check_forward(with_each(std::array{Features{.hidden = Hidden::nan_keys},
                                     Features{.bias = Bias::fp32, .bias_data = BiasData::holes}},
                          cases));
}

TEST_CASE("split keys in each layout, and with scores that differ between the shares", "[attention][split]") {
  const Case usual{.heads_q = 8, .heads_k = 2, .seqlen_q = 3, .seqlen_k = 600};
  std::vector<Case> cases;
  for (const Layout& layout : any_tensor_layouts) cases.emplace_back(usual).layouts = everywhere(layout);
  for (const Data data : {Data::rising, Data::falling, Data::spikes, Data::opposed, Data::anchor})
    cases.emplace_back(usual).data = data;
  check_forward(cases);
}

TEST_CASE("split keys of packed sequences", "[attention][split][features][group]") {
  const Case problem = packed({{1, 4, 0, 3, 2}, 1, 2}, {{900, 2, 300, 0, 513}, 3, 1},
                              {.heads_q = 4, .heads_k = 1, .mask = bottom_right()});
  std::vector<Case> cases = with_each(std::array{Features{}, all_with_bias, all_with_alibi}, {problem});
  Case& longer_than_declared = cases.emplace_back(packed({{70, 1}}, {{1000, 90}}, problem));
  longer_than_declared.seqlen_q = 1;
  longer_than_declared.seqlen_k = 300;
  check_forward(in_both_widths(cases));
}

TEST_CASE("split keys give the same bits on every run", "[attention][split][features]") {
  std::vector<Case> cases =
      with_each(std::array{Features{}, all_with_alibi},
                {{.batch = 1, .heads_q = 8, .heads_k = 1, .seqlen_q = 2, .seqlen_k = 4100, .executions = 5}});
  for (Case& problem : cases) problem.features.is_deterministic = true;
  check_forward(cases);
}

}  // namespace
}  // namespace ck::test
