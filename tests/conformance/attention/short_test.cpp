// Short sequences, of which a block holds all or much at once.
#include <catch2/catch_test_macros.hpp>

#include "conformance/attention/run.hpp"
#include "conformance/attention/variants.hpp"

namespace ck::test {
namespace {

TEST_CASE("short sequences on and around the edges of fragments", "[attention][short]") {
  std::vector<Case> cases;
  for (const int length : {4, 15, 16, 17, 31, 32, 33, 48, 49}) {
    cases.push_back({.batch = 5, .seqlen_q = length, .hdim_q = 40});
    cases.push_back({.batch = 3, .heads_q = 3, .heads_k = 1, .seqlen_q = length, .mask = top_left()});
  }
  check_in_alternating_types(cases);
}

// Successive rows of these start at every even distance from a multiple of 16 bytes.
TEST_CASE("short sequences whose rows are not aligned", "[attention][short]") {
  const std::vector<Case> cases{{.batch = 1, .heads_q = 3, .heads_k = 1, .seqlen_q = 19, .seqlen_k = 37}};
  check_in_alternating_types(in_widths(cases, {{9, 7}, {15, 17}, {63, 65}, {127, 129}, {255, 249}}));
}

TEST_CASE("a single key, whose stride means nothing", "[attention][short]") {
  const Layout positions_last{.name = "positions last",
                              .order = {batch_axis, head_axis, channel_axis, position_axis}};
  Case problem{.heads_q = 4, .seqlen_q = 1, .seqlen_k = 1};
  problem.layouts = everywhere(positions_last);
  check_in_alternating_types(in_widths({problem}, {{64, 64}, {9, 7}}));
}

TEST_CASE("so many short sequences that several share a multiprocessor", "[attention][short][scale]") {
  const std::vector<Case> cases{
      {.batch = 2500, .seqlen_q = 6, .hdim_q = 24},
      {.batch = 700, .heads_k = 1, .seqlen_q = 40, .hdim_q = 32, .mask = top_left()}};
  check_in_alternating_types(cases);
}

}  // namespace
}  // namespace ck::test
