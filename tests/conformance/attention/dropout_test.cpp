// Every case with dropout checks that all passes decide as the CPU does. These check the decisions
// themselves.
#include "conformance/attention/dropout.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <numeric>

#include "conformance/attention/run.hpp"
#include "conformance/attention/variants.hpp"
#include "conformance/suite.hpp"

namespace ck::test {
namespace {

using Catch::Matchers::WithinRel;

HostTensor<float> draw(const Case& problem, DropoutStream stream = usual_stream) {
  return draw_kept_scores(problem, suite().device, stream);
}

double share_that_differs(std::span<const float> some, std::span<const float> others) {
  const double count =
      std::inner_product(some.begin(), some.end(), others.begin(), 0.0, std::plus{}, std::not_equal_to{});
  return count / static_cast<double>(some.size());
}

TEST_CASE("dropout drops at its rate", "[attention][features][dropout]") {
  for (const double rate : {0.01, 0.1, 0.5, 0.9}) {
    const auto kept = draw({.heads_q = 4, .seqlen_q = 700, .features = {.dropout_p = rate}});
    const auto dropped = std::ranges::count(kept.values(), 0);
    CHECK(dropped + std::ranges::count(kept.values(), 1) == std::ssize(kept.values()));
    CHECK_THAT(static_cast<double>(dropped) / static_cast<double>(kept.values().size()),
               WithinRel(rate, 0.02));
  }
}

// At a rate of one half, independent decisions differ half of the time.
TEST_CASE("low and high bits of the seed and the offset change dropout", "[attention][features][dropout]") {
  const Case problem{.batch = 1, .heads_q = 1, .seqlen_q = 200, .features = {.dropout_p = 0.5}};
  const auto usual = draw(problem);
  const auto [seed, offset] = usual_stream;
  CHECK(share_that_differs(usual.values(), draw(problem).values()) == 0);
  for (const int64_t bit : {int64_t{1}, int64_t{1} << 31, int64_t{1} << 32, int64_t{1} << 62}) {
    INFO("bit " << bit);
    CHECK_THAT(share_that_differs(usual.values(), draw(problem, {seed ^ bit, offset}).values()),
               WithinRel(0.5, 0.05));
    CHECK_THAT(share_that_differs(usual.values(), draw(problem, {seed, offset ^ bit}).values()),
               WithinRel(0.5, 0.05));
  }
}

TEST_CASE("each sequence, query and head has its own dropout", "[attention][features][dropout]") {
  const auto kept = draw({.seqlen_q = 2, .seqlen_k = 20000, .features = {.dropout_p = 0.5}});
  const int64_t keys = kept.shape()[channel_axis];
  for (int64_t one = 0; one < std::ssize(kept.values()); one += keys) {
    for (int64_t other = 0; other < one; other += keys) {
      CHECK_THAT(share_that_differs(kept.row(kept.index_of(one)), kept.row(kept.index_of(other))),
                 WithinRel(0.5, 0.05));
    }
  }
}

TEST_CASE("dropout at low and high rates, seeded by scalars or by RNG_STATE",
          "[attention][features][dropout]") {
  std::vector<Case> cases;
  for (const double rate : {0.01, 0.5, 0.95}) {
    for (const bool has_rng_state : {false, true}) {
      cases.push_back({.heads_k = 1,
                       .seqlen_q = 70,
                       .seqlen_k = 140,
                       .mask = bottom_right(),
                       .features = {.dropout_p = rate, .has_rng_state = has_rng_state}});
    }
  }
  check_in_alternating_types(in_both_widths(cases));
}

}  // namespace
}  // namespace ck::test
