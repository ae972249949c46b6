// What the portable kernels take, when they are chosen, and how their blocks find their place.
#include <catch2/matchers/catch_matchers_string.hpp>

#include "dispatch/dispatcher.hpp"
#include "kernels/builtin.hpp"
#include "kernels/portable/grid.hpp"
#include "unit/fixture.hpp"

namespace ck::portable {
namespace {

using Catch::Matchers::EndsWith;
using Catch::Matchers::StartsWith;

constexpr Target mi300{Backend::hip, "gfx942", 304};

Target nvidia_card(std::string_view architecture) { return {Backend::cuda, architecture, 100}; }

std::string choice(const Target& target, const std::string& changes, const char* op) {
  const Plan plan = test::make_plan(changes, op);
  return Dispatcher(process_registry(), target).require_kernel(plan.problem())->name();
}

test::Outcome try_choice(const Target& target, const std::string& changes, const char* op) {
  return test::outcome_of([&] { choice(target, changes, op); });
}

TEST_CASE("a GPU refuses the features that an AMD target only plans") {
  for (const Target& target : {mi300, nvidia_card("sm_80"), nvidia_card("sm_90")}) {
    CHECK_THAT(try_choice(target, "softcap=30 hdim_q=256", "fmha_fwd"),
               test::is_refusal(CK_ERROR_UNSUPPORTED, {"softcap"}));
    for (const char* op : {"fmha_bwd", "fmha_bwd_dqdkdv"}) {
      CHECK_THAT(try_choice(target, "is_deterministic=1", op),
                 test::is_refusal(CK_ERROR_UNSUPPORTED, {"is_deterministic"}));
    }
    for (const char* op : {"fmha_fwd", "fmha_bwd_ograd_dot_o", "fmha_bwd_convert_dq"}) {
      CHECK_NOTHROW(choice(target, "is_deterministic=1", op));
    }
  }
  CHECK_THAT(test::try_plan("softcap=30", "fmha_fwd", "cuda:sm_80"),
             test::is_refusal(CK_ERROR_UNSUPPORTED, {"softcap"}));
}

TEST_CASE("on Hopper the portable kernels take only what the tuned ones decline") {
  for (const char* op : {"fmha_fwd", "fmha_bwd"}) {
    CHECK_THAT(choice(nvidia_card("sm_90"), "hdim_q=1 seqlen_q=1", op), StartsWith("hopper_"));
    CHECK_THAT(choice(nvidia_card("sm_90"), "hdim_q=129", op), StartsWith("portable_"));
  }
}

TEST_CASE("every head dimension fits the shared memory of every card") {
  for (const Target& target : {mi300, nvidia_card("sm_80"), nvidia_card("sm_86"), nvidia_card("sm_120")}) {
    for (const std::string hdim : {"32", "64", "96", "128", "192 hdim_v=128", "256"}) {
      for (const char* op : {"fmha_fwd", "fmha_bwd"}) CHECK_NOTHROW(choice(target, "hdim_q=" + hdim, op));
    }
  }
  CHECK_THAT(try_choice(nvidia_card("sm_75"), "", "fmha_fwd"),
             test::is_refusal(CK_ERROR_UNSUPPORTED, {"sm_80 or later"}));
}

TEST_CASE("a large problem gets the largest tiles that the card holds") {
  const std::string large = "seqlen_q=4096 seqlen_k=4096 ";
  CHECK_THAT(choice(nvidia_card("sm_80"), large + "hdim_q=128", "fmha_bwd"), EndsWith("_q64k128"));
  CHECK_THAT(choice(nvidia_card("sm_89"), large + "hdim_q=128", "fmha_bwd"), EndsWith("_q32k64"));
  CHECK_THAT(choice(nvidia_card("sm_80"), large + "hdim_q=256", "fmha_bwd"), EndsWith("_q32k64"));
  CHECK_THAT(choice(nvidia_card("sm_89"), large + "hdim_q=256", "fmha_bwd"), EndsWith("_q16k64"));
}

TEST_CASE("the blocks of a folded grid cover the problem once") {
  for (const std::array<int, 3> blocks : {std::array{2, 3, 5}, {2, 65536, 3}, {2, 3, 65536}}) {
    const auto [tiles, heads, batch] = blocks;
    const auto grid = fold_grid({tiles, heads, batch}, 256).value_or(std::array<uint32_t, 3>{});
    std::vector<int> visits(static_cast<size_t>(tiles) * heads * batch);
    for (uint32_t block = 0; block < grid[0] * grid[1] * grid[2]; ++block) {
      const auto [tile, head, sequence] =
          unfold_index({block % grid[0], block / grid[0] % grid[1], block / grid[0] / grid[1]}, blocks);
      ++visits.at((((sequence * heads) + head) * tiles) + tile);
    }
    CHECK(std::ranges::count(visits, 1) == std::ssize(visits));
  }
}

}  // namespace
}  // namespace ck::portable
