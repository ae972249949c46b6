// What both ops must get right, in every form.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "conformance/cases.hpp"
#include "conformance/gemm/trial.hpp"
#include "conformance/plans.hpp"
#include "conformance/random.hpp"
#include "conformance/suite.hpp"

namespace ck::test::gemm {
namespace {

using Cases = std::vector<Case>;

constexpr Epilogue everything{
    .alpha = 0.125F, .beta = -0.75F, .bias = Bias::of_input_type, .activation = Activation::gelu};

Cases in_every_form(const std::vector<Size>& sizes) {
  Cases cases;
  for (const Size& size : sizes) {
    for (const Form form : all_forms) cases.push_back(in_form(form, size));
  }
  return cases;
}

Cases in_every_layout(const Cases& cases) {
  return crossed(crossed(cases, &Case::a, {Layout::row, Layout::col}), &Case::b, {Layout::col, Layout::row});
}

Cases in_alternating_layouts(Cases cases) {
  for (size_t index = 0; index < cases.size(); ++index) {
    const size_t turn = index + (index / 4);
    cases[index].a = turn % 4 < 2 ? Layout::row : Layout::col;
    cases[index].b = turn % 2 == 0 ? Layout::col : Layout::row;
  }
  return cases;
}

Cases in_every_type(const Cases& cases) {
  return crossed(cases, &Case::type, {all_types.begin(), all_types.end()});
}

TEST_CASE("every registered GEMM kernel runs and is right", "[gemm][quick]") {
  Cases candidates = in_every_form({{256, 256, 256}, {16, 256, 256}, {131, 67, 97}});
  candidates.push_back({.form = Form::list, .list = {{256, 128, 256}, {128, 256, 384}}});
  candidates.push_back({.size = {256, 256, 256}, .epilogue = everything});
  candidates.push_back({.size = {5, 7, 9}, .batch = 20});
  candidates = crossed(in_every_layout(in_every_type(candidates)), &Case::has_fp32_output, {false, true});
  suite().kernels_run.clear();
  check_cases(one_for_each_kernel(candidates));
  check_every_kernel_ran({"gemm", "grouped_gemm"});
}

TEST_CASE("one small product down each path", "[gemm][quick]") {
  Cases cases = crossed(in_every_form({{136, 72, 200}}), &Case::split_k, {0, 3});
  cases.push_back({.size = {67, 131, 45}, .batch = 2, .padding = Padding::odd, .epilogue = everything});
  check_in_alternating_types(crossed(in_alternating_layouts(cases), &Case::repeats, {true}));
}

TEST_CASE("every layout, type and form", "[gemm]") {
  check_cases(in_every_layout(in_every_type(in_every_form({{136, 72, 104}}))));
  check_in_alternating_types(
      crossed(in_every_layout(in_every_form({{72, 136, 80}})), &Case::has_fp32_output, {true}));
}

TEST_CASE("sizes of 0, 1 and primes", "[gemm]") {
  const Cases cases = in_every_form({{0, 5, 7},
                                     {5, 0, 7},
                                     {5, 7, 0},
                                     {0, 0, 0},
                                     {1, 1, 1},
                                     {1, 131, 257},
                                     {131, 1, 257},
                                     {67, 131, 1},
                                     {2, 3, 5},
                                     {1, 1, 521},
                                     {127, 61, 67}});
  check_in_alternating_types(
      crossed(in_alternating_layouts(cases), &Case::padding, {Padding::none, Padding::aligned}));
}

TEST_CASE("sizes around the edges of tiles", "[gemm]") {
  Cases cases;
  for (const int edge : {64, 128, 256}) {
    for (const int length : {edge - 1, edge, edge + 1}) {
      for (const Size size : {Size{length, 24, 40}, Size{24, length, 40}, Size{24, 40, length}}) {
        cases.push_back(in_form(Form::dense, size));
        cases.push_back(in_form(all_forms[1 + (cases.size() / 6 % 3)], size));
      }
    }
  }
  check_in_alternating_types(in_alternating_layouts(cases));
}

TEST_CASE("more tiles than a device works on at once", "[gemm]") {
  check_cases({{.size = {2184, 2120, 72}},
               // A last round that is cut in halves, some of them without rows.
               {.size = {129, 8960, 64}, .a = Layout::col, .split_k = 1},
               {.size = {392, 520, 584},
                .batch = 3,
                .type = ElementType::fp16,
                .a = Layout::col,
                .b = Layout::row,
                .epilogue = everything},
               {.size = {1130, 1090, 270}, .type = ElementType::fp32, .padding = Padding::none},
               in_form(Form::list, {1160, 1416, 40}),
               in_form(Form::ragged_m, {4400, 776, 40}),
               in_form(Form::ragged_k, {1032, 904, 136})});
}

TEST_CASE("every width of the matrix instruction", "[gemm]") {
  Cases cases;
  for (int width = 16; width <= 256; width += 16)
    cases.push_back({.size = {72, width - 8, 136}, .split_k = 1});
  check_in_alternating_types(in_every_layout(cases));
}

// A unit test holds Hopper's plans for these sizes to what the cases are for.
TEST_CASE("tiles that are narrowed to fill the card", "[gemm]") {
  Cases cases;
  for (const int width : {32, 48, 80, 96, 112, 144, 160, 176, 208, 224, 240}) {
    cases.push_back(
        {.size = {72, 2 * width, 192}, .batch = width == 32 ? 40 : 66, .a = Layout::row, .split_k = 1});
    if (width % 64 == 48) cases.back().epilogue = everything;
    cases.back().has_fp32_output = width == 160;
  }
  check_cases(cases);
  check_in_alternating_types(
      in_every_layout({{.size = {136, 600, 1032}, .split_k = 1},
                       {.size = {136, 603, 1032}, .padding = Padding::none, .split_k = 1},
                       {.size = {136, 600, 1032}, .split_k = 2},
                       in_form(Form::ragged_m, {600, 280, 264})}));
}

TEST_CASE("an E whose columns are contiguous, in whole runs of four rows or not", "[gemm][quick]") {
  const Cases cases{{.size = {76, 200, 72}}, {.size = {148, 27, 40}, .batch = 3}, {.size = {70, 148, 40}}};
  check_in_alternating_types(crossed(cases, &Case::e, {Layout::col, Layout::row}));
}

TEST_CASE("operands whose lines split those of the cache, and which many tiles read", "[gemm]") {
  check_cases({{.size = {6280, 280, 1160}, .padding = Padding::none, .split_k = 1}});
}

TEST_CASE("many shallow tiles, each with a bias of its own", "[gemm]") {
  check_cases(crossed({{.size = {8, 4000, 16}, .batch = 80}}, &Case::epilogue,
                      {{.bias = Bias::fp32}, {.bias = Bias::of_input_type, .activation = Activation::silu}}));
}

TEST_CASE("groups whose depths differ, in more tiles than a device works on at once", "[gemm]") {
  Case problem{.form = Form::ragged_k, .a = Layout::col, .b = Layout::row, .split_k = 1, .repeats = true};
  for (int group = 0, end = 0; group < 70; ++group)
    problem.offsets.push_back(end += group * 389 % 1201 * (group % 3));
  problem.size = {136, 72, problem.offsets.back()};
  check_cases({problem});
}

TEST_CASE("deep tiles in several rounds, which start together", "[gemm]") {
  Case ragged{.form = Form::ragged_m, .size = {100, 520, 6152}, .shares_b = true, .split_k = 1};
  for (int end = 2; end <= ragged.size.m; end += 2) ragged.offsets.push_back(end);
  check_cases(
      {ragged, {.size = {2, 520, 6152}, .batch = 50, .shares_b = true, .split_k = 1, .repeats = true}});
}

TEST_CASE("a matrix and a few vectors, with an epilogue and split sums", "[gemm]") {
  const Cases cases = in_every_layout({{.size = {1, 83, 531}, .epilogue = everything},
                                       {.size = {7, 83, 531}, .epilogue = everything},
                                       {.size = {83, 1, 531}, .epilogue = everything},
                                       {.size = {83, 7, 531}, .batch = 2, .epilogue = everything},
                                       in_form(Form::list, {83, 5, 531}),
                                       in_form(Form::ragged_k, {83, 5, 531})});
  check_in_alternating_types(crossed(cases, &Case::split_k, {0, 3}));
}

TEST_CASE("few rows or few columns against a large operand", "[gemm]") {
  check_in_alternating_types(in_every_layout({{.size = {3, 40, 4200}},
                                              {.size = {20, 4200, 24}},
                                              {.size = {1100, 2, 70}},
                                              {.size = {40, 20, 4200}},
                                              in_form(Form::ragged_m, {120, 72, 40})}));
}

TEST_CASE("many steps through a thin product, with lines at every alignment", "[gemm]") {
  Cases cases;
  for (const int extra : {1, 2, 4}) {
    for (const Size size : {Size{extra, 40 + extra, 2600 + extra}, Size{72 + extra, 8 + extra, 1304 + extra}})
      cases.push_back({.size = size, .padding = Padding::none, .split_k = 1});
  }
  check_in_alternating_types(in_every_layout(cases));
}

TEST_CASE("many outputs of a short K", "[gemm]") {
  const Cases cases{{.size = {1500, 1100, 7}, .epilogue = everything},
                    in_form(Form::ragged_k, {520, 777, 50})};
  check_cases(crossed(in_every_layout(cases), &Case::type, {ElementType::fp32}));
}

TEST_CASE("few tiles and a long K, which blocks may share without a second launch", "[gemm]") {
  Cases cases = in_every_form({{70, 40, 1030}});
  cases.push_back({.size = {17, 9, 9001}, .batch = 2, .padding = Padding::odd, .epilogue = everything});
  cases.push_back({.size = {136, 72, 1500}, .epilogue = {.beta = 1, .is_in_place = true}, .repeats = true});
  check_cases(in_alternating_layouts(in_every_type(cases)));
}

// Hopper's tiles cut these among clusters of every size, with and without pairs and a second launch.
TEST_CASE("deep tiles whose sums meet in a cluster", "[gemm]") {
  Cases cases = in_every_form({{200, 300, 2100}});
  for (const Size size :
       {Size{100, 136, 12000}, {130, 1030, 1500}, {390, 520, 3080}, {664, 1232, 2056}, {8, 2700, 2600}})
    cases.push_back({.size = size, .epilogue = everything, .repeats = true});
  cases.push_back({.size = {72, 136, 4100}, .batch = 7, .has_fp32_output = true, .e = Layout::col});
  check_in_alternating_types(in_alternating_layouts(cases));
}

TEST_CASE("tiles in rectangles that share both operands, in one round or several", "[gemm]") {
  Cases cases;
  for (const Size size : {Size{328, 9000, 456}, {1096, 1096, 584}, {2184, 1864, 328}})
    cases.push_back({.size = size, .padding = Padding::none});
  cases.push_back({.size = {328, 584, 520}, .batch = 21, .padding = Padding::none, .epilogue = everything});
  cases.push_back({.size = {328, 344, 4104}, .padding = Padding::none, .split_k = 5});
  check_in_alternating_types(in_alternating_layouts(cases));
}

TEST_CASE("operands that end early in a tile", "[gemm]") {
  const Cases cases = in_every_layout(
      {{.size = {8, 328, 72}},
       {.size = {280, 24, 136}},
       {.size = {216, 264, 24}},
       {.form = Form::ragged_m, .size = {240, 24, 72}, .offsets = {1, 2, 2, 3, 4, 150, 167, 240}}});
  check_cases(cases);
}

TEST_CASE("every epilogue", "[gemm]") {
  std::vector<Epilogue> epilogues{{.alpha = -0.5F},
                                  {.alpha = 0, .beta = 1},
                                  {.beta = 2},
                                  {.bias = Bias::of_input_type},
                                  {.bias = Bias::fp32},
                                  {.beta = 1, .is_in_place = true},
                                  {.alpha = 0.5F, .beta = 3, .sets_scalars = true},
                                  {.beta = 0, .sets_scalars = true},
                                  everything};
  for (const Activation activation :
       {Activation::relu, Activation::gelu, Activation::silu, Activation::tanh, Activation::sigmoid}) {
    epilogues.push_back({.alpha = 0.25F, .activation = activation});
    // Far enough out to overflow an exponential.
    epilogues.push_back({.alpha = 40, .bias = Bias::fp32, .activation = activation});
  }
  check_cases(in_every_type(crossed({{.size = {72, 136, 40}}}, &Case::epilogue, epilogues)));
  check_in_alternating_types(
      crossed({{.size = {37, 45, 70}, .has_fp32_output = true, .padding = Padding::none, .split_k = 2}},
              &Case::epilogue, epilogues));
  check_in_alternating_types(crossed({{.size = {70, 72, 0}}, {.size = {1, 1, 1}}}, &Case::epilogue,
                                     {everything, {.activation = Activation::sigmoid}}));
}

TEST_CASE("batches", "[gemm]") {
  const Cases cases{{.size = {72, 40, 56}, .batch = 0},
                    {.size = {72, 40, 56}, .batch = 1},
                    {.size = {136, 72, 56}, .batch = 3, .epilogue = everything},
                    {.size = {40, 72, 136}, .batch = 3, .shares_b = true, .split_k = 2},
                    {.size = {33, 21, 19},
                     .batch = 5,
                     .padding = Padding::none,
                     .epilogue = {.beta = 1, .is_in_place = true}}};
  check_in_alternating_types(in_every_layout(cases));
  check_cases({{.size = {2, 3, 2}, .batch = 66000}});
}

TEST_CASE("batches of small products, however their matrices lie", "[gemm]") {
  Cases cases;
  for (const Size size : {Size{1, 1, 1}, {1, 5, 3}, {6, 1, 17}, {4, 4, 4}, {9, 7, 1}, {5, 18, 11}})
    cases.push_back({.size = size, .batch = 101, .epilogue = everything});
  cases = crossed(cases, &Case::padding, {Padding::none, Padding::odd});
  check_in_alternating_types(in_every_layout(cases));
  for (const auto field : {&Case::a, &Case::b, &Case::c})
    check_in_alternating_types(crossed(cases, field, {Layout::spaced, Layout::reversed, Layout::one_row}));
  check_in_alternating_types(crossed(cases, &Case::e, {Layout::col, Layout::spaced, Layout::reversed}));
  check_in_alternating_types(crossed(cases, &Case::shares_b, {true}));
  check_in_alternating_types(crossed(
      crossed(cases, &Case::has_fp32_output, {true}), &Case::epilogue,
      {{}, {.bias = Bias::fp32}, {.beta = 1, .is_in_place = true}, {.beta = 0, .sets_scalars = true}}));
  check_cases({{.size = {64, 64, 64}, .batch = 17, .padding = Padding::none}});
}

TEST_CASE("split K, with splits that are short or empty", "[gemm]") {
  Cases cases = crossed(in_every_form({{72, 40, 600}, {24, 136, 70}}), &Case::split_k, {1, 2, 5, 16});
  cases.push_back({.size = {24, 40, 70}, .epilogue = everything, .split_k = 70});
  cases.push_back({.size = {24, 40, 0}, .epilogue = everything, .split_k = 4});
  cases.push_back({.size = {40, 24, 4099}, .repeats = true});
  cases.push_back({.size = {136, 136, 520}, .has_fp32_output = true, .split_k = 7, .repeats = true});
  check_in_alternating_types(in_alternating_layouts(cases));
}

// Partial sums in bf16 would show above all in an fp32 output.
TEST_CASE("a long sum in 16 splits is as accurate as in one", "[gemm]") {
  check_cases(crossed({{.size = {32, 512, 7168}, .split_k = 16}}, &Case::has_fp32_output, {false, true}));
}

TEST_CASE("pointers and strides that are only element-aligned", "[gemm]") {
  check_in_alternating_types(
      crossed(in_every_layout(in_every_form({{72, 136, 80}})), &Case::padding, {Padding::odd}));
}

TEST_CASE("unusual strides", "[gemm]") {
  Cases cases = in_every_form({{72, 40, 56}});
  cases[0].epilogue = everything;
  for (const auto field : {&Case::a, &Case::b})
    check_in_alternating_types(crossed(cases, field, {Layout::spaced, Layout::reversed, Layout::one_row}));
  for (const auto field : {&Case::a, &Case::b}) {
    check_in_alternating_types(
        crossed(crossed(cases, field, {Layout::reversed, Layout::one_row}), &Case::padding, {Padding::odd}));
  }
  check_in_alternating_types(crossed(cases, &Case::e, {Layout::col, Layout::spaced, Layout::reversed}));
  check_in_alternating_types(
      crossed({cases[0]}, &Case::c, {Layout::col, Layout::spaced, Layout::reversed, Layout::one_row}));
  check_in_alternating_types(
      crossed({cases[2], cases[3]}, &Case::c, {Layout::spaced}));  // and so are the offsets
}

TEST_CASE("an index times a stride passes 2^31 in every GEMM tensor", "[gemm]") {
  Cases square = in_every_form({{40, 40, 40}});
  square[0].epilogue = everything;
  Cases cases;
  for (Case problem : square) {
    for (const Layout layout : {Layout::row, Layout::col}) {
      problem.a = problem.b = problem.e = problem.c = layout;
      problem.far_axis = layout == Layout::row ? position_axis : channel_axis;
      cases.push_back(problem);
    }
  }
  square[0].batch = 3;
  std::ranges::copy(crossed({square[0], square[2], square[3]}, &Case::far_axis, {batch_axis}),
                    std::back_inserter(cases));
  check_in_alternating_types(cases);
}

Case random_case(Random& random) {
  const auto length = [&] {
    return random.between(random.one_in(12) ? 0 : 1, random.pick(std::array{9, 70, 140, 270}));
  };
  const auto size = [&] { return Size{length(), length(), length()}; };
  const auto layout = [&] { return random.one_in(2) ? Layout::row : Layout::col; };
  Case problem{
      .form = random.pick(all_forms),
      .size = size(),
      .type = random.pick(all_types),
      .has_fp32_output = random.one_in(4),
      .a = layout(),
      .b = layout(),
      .e = random.one_in(6) ? Layout::col : Layout::row,
      .c = layout(),
      .padding = random.pick(std::array{Padding::none, Padding::aligned, Padding::aligned, Padding::odd})};
  const int count = random.between(1, 5);
  for (int group = 0; group < count; ++group) {
    if (problem.form == Form::list) problem.list.push_back(size());
    if (problem.is_ragged())
      problem.offsets.push_back(
          random.between(0, problem.form == Form::ragged_m ? problem.size.m : problem.size.k));
  }
  std::ranges::sort(problem.offsets);
  if (problem.form == Form::dense && random.one_in(3)) problem.batch = count;
  if (problem.form == Form::dense && random.one_in(2)) {
    problem.epilogue = {.alpha = random.bell() / 4,
                        .beta = random.one_in(2) ? random.bell() : 0,
                        .bias = static_cast<Bias>(random.between(0, 2)),
                        .activation = static_cast<Activation>(random.between(0, 5))};
  }
  if (random.one_in(3))
    problem.split_k = std::min(random.between(1, 9), std::ranges::min(problem.sizes(), {}, &Size::k).k);
  return problem;
}

TEST_CASE("random products", "[gemm]") {
  Random random(suite().seed);
  Cases cases(100);
  std::ranges::generate(cases, [&] { return random_case(random); });
  check_cases(cases);
}

TEST_CASE("empty groups get zeros, and so do rows past the last offset", "[gemm][quick]") {
  check_in_alternating_types(in_every_layout({
      {.form = Form::ragged_k, .size = {40, 72, 32}, .offsets = {0, 8, 16, 16, 32}},
      {.form = Form::ragged_k, .size = {40, 72, 100}, .offsets = {3, 70}, .split_k = 2},
      {.form = Form::ragged_m, .size = {300, 72, 40}, .offsets = {0, 5, 5, 141}},
      {.form = Form::ragged_m, .size = {70, 40, 72}, .offsets = {0, 0}, .split_k = 2},
      {.form = Form::ragged_m, .size = {70, 40, 72}, .offsets = {33, 64}, .shares_b = true},
  }));
}

TEST_CASE("the groups of a list differ in everything", "[gemm]") {
  const Case varied{.form = Form::list,
                    .list = {{130, 7, 65}, {1, 1, 1}, {0, 9, 9}, {9, 9, 0}, {8, 264, 200}, {9, 0, 9}}};
  check_in_alternating_types(crossed(crossed(crossed({varied}, &Case::a, {Layout::row, Layout::by_group}),
                                             &Case::b, {Layout::col, Layout::by_group}),
                                     &Case::e, {Layout::row, Layout::by_group}));
  // Each breaks one rule of a kernel without bounds checks, and the last ones none.
  const std::vector<std::vector<Size>> lists{{{128, 128, 258}}, {{128, 128, 260}},
                                             {{128, 132, 256}}, {{136, 128, 256}},
                                             {{128, 136, 256}}, {{128, 128, 992}},
                                             {{128, 128, 384}}, {{128, 128, 256}, {128, 128, 1024}},
                                             {{128, 256, 256}}, {{256, 128, 512}, {128, 128, 1024}}};
  check_cases(
      crossed({{.form = Form::list, .type = ElementType::fp16, .padding = Padding::none, .split_k = 4}},
              &Case::list, lists));
}

TEST_CASE("1000 groups", "[gemm]") {
  Random random(suite().seed);
  Case list{.form = Form::list, .repeats = true};
  std::vector<int> offsets;
  for (int group = 0, end = 0; group < 1000; ++group) {
    list.list.push_back({random.between(0, 20), random.between(1, 20), random.between(0, 40)});
    offsets.push_back(end += random.between(0, 5));
  }
  check_cases({list,
               {.form = Form::ragged_m, .size = {offsets.back() + 3, 24, 16}, .offsets = offsets},
               {.form = Form::ragged_k, .size = {16, 24, offsets.back() + 3}, .offsets = offsets}});
}

TEST_CASE("bad offsets are refused on the CPU, and stay in bounds on a GPU", "[gemm][quick]") {
  constexpr int most = std::numeric_limits<int>::max();
  const std::vector<std::pair<std::vector<int>, std::string>> faults{
      {{70, 20, 136}, "group 1: OFFSETS ends it at 20"},
      {{-1, 20, 136}, "group 0: OFFSETS ends it at -1"},
      {{8, 20, 137}, "group 2: OFFSETS ends it at 137"},
      {{most, -most - 1, most}, "group 0: OFFSETS ends it at 2147483647"},
      {{136, 0, 136, 0, 136, 0, 136}, "group 1: OFFSETS ends it at 0"}};
  for (const auto& [offsets, complaint] : faults) {
    const Cases cases{{.form = Form::ragged_m, .size = {136, 40, 72}, .offsets = offsets},
                      {.form = Form::ragged_k,
                       .size = {40, 72, 136},
                       .offsets = offsets,
                       .a = Layout::col,
                       .b = Layout::row}};
    for (const Case& problem : crossed(cases, &Case::split_k, {0, 2})) check_bad_offsets(problem, complaint);
  }
}

}  // namespace
}  // namespace ck::test::gemm
