// The other tests are worth only as much as these: the checks must notice small faults.
#include <catch2/catch_test_macros.hpp>
#include <limits>

#include "conformance/attention/oracle.hpp"
#include "conformance/attention/variants.hpp"
#include "conformance/suite.hpp"

namespace ck::test {
namespace {

constexpr std::array all_types{ElementType::fp32, ElementType::fp16, ElementType::bf16};
constexpr float infinity = std::numeric_limits<float>::infinity();

HostTensor<float> rounded(const HostTensor<double>& exact, ElementType type) {
  HostTensor<float> result(exact.shape());
  std::ranges::transform(exact.values(), result.values().begin(),
                         [&](double value) { return round_to(type, static_cast<float>(value)); });
  return result;
}

TEST_CASE("rounding goes to the nearest, and ties to even", "[checker]") {
  for (const ElementType type : {ElementType::fp16, ElementType::bf16}) {
    const auto step = static_cast<float>(rounding_step(type, 1));
    CHECK(step == (type == ElementType::fp16 ? 0x1p-10F : 0x1p-7F));
    CHECK(round_to(type, 1 + (0.5F * step)) == 1);
    CHECK(round_to(type, 1 + (0.6F * step)) == 1 + step);
    CHECK(round_to(type, 1 + (1.5F * step)) == 1 + (2 * step));
  }
  for (const ElementType type : all_types)
    CHECK(std::isnan(load(type, std::array{poison, poison, poison, poison}.data())));
}

TEST_CASE("the oracle gives the mean of the visible values where all scores are equal", "[checker]") {
  const Reference reference = make_reference(
      {.seqlen_q = 3, .seqlen_k = 2, .mask = {"bottom_right", -1, 0}, .data = Data::opposed}, 1);
  const auto value = [&](int key) { return double{reference.inputs.at(CK_FMHA_V).row({1, key, 1})[5]}; };
  const auto output = [&](int query) { return reference.outputs.at(CK_FMHA_O).exact.row({1, query, 1})[5]; };
  const auto lse = [&](int query) { return reference.outputs.at(CK_FMHA_LSE).exact.row({1, query, 1})[0]; };
  CHECK(std::array{output(0), output(1), output(2)} == std::array{0.0, value(0), (value(0) + value(1)) / 2});
  CHECK(std::array{lse(0), lse(1), lse(2)} == std::array{-HUGE_VAL, -128.0, -128 + std::log(2.0)});
}

TEST_CASE("the verdict passes a rounded result, and no slightly wrong one", "[checker]") {
  for (const ElementType type : all_types) {
    const Case problem{.type = type, .seqlen_q = 65};
    const Reference reference = make_reference(problem, 1);
    Case other_scale = problem;
    other_scale.scale = 0.125 * (1 + std::max(16 * rounding_step(type, 1), 1e-3));
    const Reference slightly_off = make_reference(other_scale, 1);
    for (const auto& [slot, expected] : reference.outputs) {
      INFO(traits_of(type).name << ", slot " << slot);
      CHECK(judge(rounded(expected.exact, type), type, expected).passes);
      CHECK_FALSE(judge(rounded(slightly_off.outputs.at(slot).exact, type), type, expected).passes);
    }
  }
}

TEST_CASE("the bounds stay tight with features, for sums over many scores too", "[checker]") {
  for (const ElementType type : all_types) {
    Case problem{.type = type,
                 .heads_q = 3,
                 .seqlen_q = 65,
                 .features = all_with_bias,
                 .layouts = {{CK_FMHA_BIAS, score_broadcasts[0b1000]}}};
    problem.features.dropout_p = 0;
    const double factor = 1 + std::max(16 * rounding_step(type, 1), 1e-3);
    for (const auto& [slot, expected] : make_reference(problem, 1).outputs) {
      INFO(traits_of(type).name << ", slot " << slot);
      HostTensor<double> slightly_off = expected.exact;
      for (double& value : slightly_off.values()) value *= factor;
      CHECK(judge(rounded(expected.exact, type), type, expected).passes);
      CHECK_FALSE(judge(rounded(slightly_off, type), type, expected).passes);
    }
  }
}

TEST_CASE("the verdict finds one wrong element, in a repeated sequence too", "[checker]") {
  const Expectation expected{.exact = HostTensor<double>({1, 2, 3, 4}, 1), .yardstick_error = 0.125};
  for (const float wrong : {1.26F, infinity, -infinity, std::numeric_limits<float>::quiet_NaN()}) {
    HostTensor<float> result({5, 2, 3, 4}, 1.25F);
    REQUIRE(judge(result, ElementType::fp32, expected).passes);
    result.row({3, 1, 0})[2] = wrong;
    const Verdict verdict = judge(result, ElementType::fp32, expected);
    CHECK_FALSE(verdict.passes);
    CHECK(verdict.index == Axes{3, 1, 0, 2});
  }
}

TEST_CASE("only minus infinity passes for minus infinity, and nothing under an infinite bound", "[checker]") {
  const Axes one{1, 1, 1, 1};
  Expectation expected{.exact = HostTensor<double>(one, -HUGE_VAL)};
  CHECK(judge(HostTensor(one, -infinity), ElementType::fp32, expected).passes);
  CHECK_FALSE(judge(HostTensor(one, -3e38F), ElementType::fp32, expected).passes);
  expected.yardstick_error = HUGE_VAL;
  CHECK_FALSE(judge(HostTensor(one, 0.0F), ElementType::fp32, expected).passes);
}

TEST_CASE("an arena notices a write to a guard band or a gap", "[checker]") {
  DevicePool& pool = suite().tensor_memory;
  const View output{.shape = {1, 1, 1, 2}, .strides = {0, 0, 0, 2}, .origin = guard_bytes};
  for (const int64_t offset : {-1, 0, 4, 8, 12}) {
    Arena arena(pool, 2 * guard_bytes);
    arena.upload();
    pool.copy(static_cast<std::byte*>(arena.pointer(output)) + offset, "x", 1);
    arena.download();
    arena.accept(output);
    const bool is_in_output = offset == 0 || offset == 8;
    CHECK(arena.first_stray_write() == (is_in_output ? std::nullopt : std::optional(guard_bytes + offset)));
  }
}

TEST_CASE("a workspace notices a write just outside it", "[checker]") {
  DevicePool& pool = suite().workspace_memory;
  for (const int offset : {-1, 0, 99, 100}) {
    const GuardedWorkspace workspace(pool, 100);
    pool.copy(workspace.data() + offset, "x", 1);
    CHECK(workspace.guards_are_intact() == (offset == 0 || offset == 99));
  }
}

}  // namespace
}  // namespace ck::test
