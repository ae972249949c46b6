// The attention spec, the planner's defaults and refusals, and the grids on AMD.
#include "kernels/portable/grid.hpp"
#include "ops/fmha/problem.hpp"
#include "unit/fixture.hpp"

namespace ck::fmha {
namespace {

using test::is_invalid;
using test::make_plan;
using test::try_plan;
using Grid = std::array<uint32_t, 3>;

constexpr Signature plain{.dtype = DataType::bf16, .hdim_q = 64, .hdim_v = 64};

test::Outcome try_spec(const Config& config) {
  return test::outcome_of([&] { make_spec(config); });
}

Spec spec_of(const std::string& changes) { return problem_of(make_plan(changes).problem()).spec; }

Grid grid_of(const std::string& changes, const char* op = "fmha_bwd_dqdkdv") {
  return std::to_array(make_plan(changes, op).launch_info(0).grid);
}

void check_defaults(const Spec& spec) {
  CHECK(spec.signature.mode == Mode::batch);
  CHECK(spec.algorithm.bias == BiasKind::none);
  CHECK_FALSE(spec.algorithm.has_bias_grad);
  CHECK(spec.algorithm.mask == MaskKind::none);
  CHECK_FALSE(spec.algorithm.has_dropout);
  CHECK_FALSE(spec.algorithm.is_deterministic);
  CHECK(spec.algorithm.pad_hdim_q == 0);
  CHECK(spec.algorithm.pad_hdim_v == 0);
  CHECK(spec.algorithm.block_per_cu == 1);
  CHECK(spec.block_size == 256);
}

TEST_CASE("a config and a plan have the same defaults") {
  STATIC_CHECK(Algorithm{}.block_per_cu == -1);
  constexpr Spec constant = make_spec({.signature = plain});
  check_defaults(constant);
  check_defaults(spec_of(""));
}

TEST_CASE("the planner passes each choice on to the spec") {
  const auto [signature, algorithm, block_size, block_n0] = spec_of(
      "dtype=bf16 mode=group total_q=9 total_k=9 bias=elementwise has_bias_grad=1 mask=generic dropout_p=0.1 "
      "is_deterministic=1 pad_hdim_q=1 pad_hdim_v=0 block_per_cu=3");
  CHECK(signature.dtype == DataType::bf16);
  CHECK(signature.mode == Mode::group);
  CHECK(algorithm.bias == BiasKind::elementwise);
  CHECK(algorithm.mask == MaskKind::generic);
  CHECK((algorithm.has_bias_grad && algorithm.has_dropout && algorithm.is_deterministic));
  CHECK(std::array{algorithm.pad_hdim_q, algorithm.pad_hdim_v, algorithm.block_per_cu} ==
        std::array{1, 0, 3});
}

TEST_CASE("make_spec takes exactly the instances' head dimensions") {
  for (const int q : {0, 32, 48, 64, 96, 128, 192, 256, 512}) {
    for (const int v : {0, 32, 48, 64, 96, 128, 192, 256, 512}) {
      const bool is_square = q == v && (q == 32 || q == 64 || q == 96 || q == 128 || q == 256);
      const Config config{.signature = {.hdim_q = q, .hdim_v = v}};
      CAPTURE(q, v);
      if (is_square || (q == 192 && v == 128)) {
        CHECK(make_spec(config).block_n0 == (q > 128 ? 64 : 128));
      } else {
        CHECK_THAT(try_spec(config), is_invalid({"no instance has hdim_q " + std::to_string(q)}));
      }
    }
  }
}

TEST_CASE("make_spec refuses a bad config at run time") {
  const Signature group{.hdim_q = 64, .hdim_v = 64, .mode = Mode::group};
  CHECK_THAT(try_spec({{DataType::int32, 64, 64}}), is_invalid({"dtype is int32"}));
  CHECK_THAT(try_spec({plain, {.pad_hdim_q = 4}}), is_invalid({"pad_hdim_q is 4"}));
  CHECK_THAT(try_spec({plain, {.pad_hdim_v = -1}}), is_invalid({"pad_hdim_v is -1"}));
  CHECK_THAT(try_spec({group}), is_invalid({"group mode needs"}));
  CHECK(try_spec({group, {.pad_hdim_q = 8}}).status == CK_OK);
  CHECK(try_spec({group, {.pad_hdim_v = 1}}).status == CK_OK);
  CHECK_THAT(try_spec({plain, {.has_bias_grad = true}}), is_invalid({"has_bias_grad", "bias is none"}));
  CHECK_THAT(try_spec({plain, {.bias = BiasKind::alibi, .has_bias_grad = true}}),
             is_invalid({"bias is alibi"}));
  CHECK_THAT(try_spec({plain, {.block_per_cu = 0}}), is_invalid({"block_per_cu is 0"}));
  CHECK_THAT(try_spec({plain, {.block_per_cu = -2}}), is_invalid({"block_per_cu is -2"}));
}

TEST_CASE("the planner picks the smallest instance, and the least pads") {
  using Row = std::pair<const char*, std::array<int, 4>>;
  for (const auto& [changes, expected] : {Row{"hdim_q=1", {32, 32, 1, 1}},
                                          {"hdim_q=32", {32, 32, 0, 0}},
                                          {"hdim_q=33", {64, 64, 1, 1}},
                                          {"hdim_q=40", {64, 64, 8, 8}},
                                          {"hdim_q=72 hdim_v=48", {96, 96, 8, 8}},
                                          {"hdim_q=100 hdim_v=128", {128, 128, 1, 0}},
                                          {"hdim_q=32 hdim_v=128", {128, 128, 8, 0}},
                                          {"hdim_q=160 hdim_v=64", {192, 128, 8, 8}},
                                          {"hdim_q=192 hdim_v=128", {192, 128, 0, 0}},
                                          {"hdim_q=192", {256, 256, 8, 8}},
                                          {"hdim_q=64 hdim_v=129", {256, 256, 8, 1}},
                                          {"hdim_q=256", {256, 256, 0, 0}},
                                          {"mode=group total_q=9 total_k=9", {64, 64, 8, 8}}}) {
    const auto [signature, algorithm, block_size, block_n0] = spec_of(changes);
    CAPTURE(changes);
    CHECK(std::array{signature.hdim_q, signature.hdim_v, algorithm.pad_hdim_q, algorithm.pad_hdim_v} ==
          expected);
  }
}

TEST_CASE("the window and its diagonal follow from the mask") {
  using Row = std::pair<const char*, std::array<int, 2>>;
  // The first and the last of the 200 keys that query 10 of 100 sees.
  for (const auto& [changes, expected] : {Row{"", {0, 199}},
                                          {"mask=top_left", {0, 10}},
                                          {"mask=bottom_right", {0, 110}},
                                          {"mask=generic", {0, 199}},
                                          {"mask=top_left window_left=3", {7, 10}},
                                          {"mask=bottom_right window_left=3 window_right=2", {107, 112}},
                                          {"mask=generic window_left=3", {7, 199}},
                                          {"mask=generic window_right=2", {0, 12}}}) {
    const Plan plan = make_plan(changes);
    const Problem& problem = problem_of(plan.problem());
    const Range keys = problem.visibility(problem.window).keys_seen_by({10, 11});
    CAPTURE(changes);
    CHECK(std::array{keys.begin, keys.end - 1} == expected);
  }
}

TEST_CASE("the planner's refusals hold for all five ops") {
  using Row = std::pair<const char*, test::Words>;
  for (const std::string_view op : op_names) {
    for (const auto& [changes, words] : {
             Row{"nhead_k=4", {"nhead_k is 4", "divide", "6"}},
             {"nhead_k=12", {"nhead_k is 12", "divide"}},
             {"nhead_q=0", {"'nhead_q' is 0"}},
             {"hdim_q=0", {"'hdim_q' is 0", "from 1 to 256"}},
             {"hdim_v=257", {"'hdim_v' is 257"}},
             {"dtype=int32", {"'dtype'", "fp16"}},
             {"hdim_q=40 pad_hdim_q=0", {"pad_hdim_q is 0", "needs 8"}},
             {"hdim_v=33 pad_hdim_v=8", {"pad_hdim_v is 8", "needs 1"}},
             {"pad_hdim_q=4", {"pad_hdim_q is 4"}},
             {"mode=group total_q=9 total_k=9 pad_hdim_q=0 pad_hdim_v=0", {"group mode needs"}},
             {"mode=group total_k=9", {"total_q"}},
             {"total_q=9", {"total_q", "mode is batch"}},
             {"has_bias_grad=1", {"has_bias_grad", "elementwise"}},
             {"bias=alibi has_bias_grad=1", {"has_bias_grad", "alibi"}},
             {"bias=elementwise bias_dtype=bf16", {"bias_dtype is bf16", "fp16"}},
             {"block_per_cu=0", {"block_per_cu is 0"}},
             {"window_left=3", {"window_left 3", "need a mask"}},
             {"mask=generic window_right=-2", {"'window_right' is -2"}},
             {"dropout_p=1", {"dropout_p", "below 1"}},
             {"dropout_p=-0.1", {"'dropout_p' is -0.1"}},
             {"has_rng_state=1", {"has_rng_state", "dropout_p"}},
             {"softcap=-1", {"'softcap' is -1"}},
             {"has_sinks=2", {"'has_sinks' is 2"}},
         }) {
      CAPTURE(op, changes);
      CHECK_THAT(try_plan(changes, op.data()), is_invalid(words));
    }
    CHECK_THAT(try_plan("dtype=fp32", op.data()), test::is_refusal(CK_ERROR_UNSUPPORTED, {"fp32"}));
  }
  CHECK_THAT(try_plan("mode=group total_q=9"), is_invalid({"total_k"}));
}

TEST_CASE("useful operations count only visible scores") {
  constexpr double heads = 5 * 6;
  CHECK(make_plan("hdim_v=32", "fmha_fwd").info().flops == heads * 100 * 200 * 2 * (64 + 32));
  CHECK(make_plan("mask=top_left", "fmha_fwd").info().flops == heads * 5050 * 4 * 64);
  CHECK(make_plan("", "fmha_bwd").info().flops == 2.5 * make_plan("", "fmha_fwd").info().flops);
}

TEST_CASE("the backward grid on both sides of a tile edge") {
  CHECK(make_plan().launch_info(0).block_size == 256);
  CHECK(grid_of("seqlen_k=385 nhead_q=3") == Grid{4, 3, 5});
  CHECK(grid_of("seqlen_k=384 nhead_q=3") == Grid{3, 3, 5});
  CHECK(grid_of("seqlen_k=1") == Grid{1, 6, 5});
  CHECK(grid_of("seqlen_k=128 hdim_q=128 nhead_k=2") == Grid{1, 2, 5});
  CHECK(grid_of("seqlen_k=129 hdim_q=128 nhead_k=2") == Grid{2, 2, 5});
  CHECK(grid_of("seqlen_k=128 hdim_q=129") == Grid{2, 6, 5});
  CHECK(grid_of("seqlen_k=129 hdim_q=256") == Grid{3, 6, 5});
}

TEST_CASE("the other ops tile the queries, and fmha_bwd reports its middle stage first") {
  for (const char* op : {"fmha_fwd", "fmha_bwd_ograd_dot_o", "fmha_bwd_convert_dq"}) {
    CHECK(grid_of("seqlen_q=128 nhead_k=2", op) == Grid{1, 6, 5});
    CHECK(grid_of("seqlen_q=129 nhead_k=2", op) == Grid{2, 6, 5});
  }
  CHECK(grid_of("seqlen_k=385 nhead_k=3", "fmha_bwd") == Grid{4, 3, 5});
  CHECK(make_plan("", "fmha_bwd").info().launch_count == 3);
}

TEST_CASE("an axis that is too long is folded into the first") {
  CHECK(grid_of("batch=65535") == Grid{2, 6, 65535});
  CHECK(grid_of("batch=65536") == Grid{131072, 6, 1});
  CHECK(grid_of("nhead_q=65536") == Grid{131072, 1, 5});
  CHECK_THAT(try_plan("batch=10000000"), test::is_refusal(CK_ERROR_UNSUPPORTED, {"grid"}));
  STATIC_CHECK(portable::fold_grid({(1 << 24) - 1, 1, 1}, 256).has_value());
  STATIC_CHECK_FALSE(portable::fold_grid({1 << 24, 1, 1}, 256).has_value());
  STATIC_CHECK_FALSE(portable::fold_grid({1 << 22, INT32_MAX, INT32_MAX}, 256).has_value());
}

}  // namespace
}  // namespace ck::fmha
