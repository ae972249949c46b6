// The arithmetic of attention's features that all back ends share.
#include <array>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>

#include "ops/fmha/dropout.hpp"
#include "ops/fmha/scores.hpp"
#include "ops/fmha/sequences.hpp"
#include "ops/fmha/softmax.hpp"

namespace ck::fmha {
namespace {

using Catch::Matchers::WithinAbs;
using Catch::Matchers::WithinULP;

constexpr float lowest = std::numeric_limits<float>::lowest();

float power_of_two(float exponent) { return std::exp2(exponent); }

TEST_CASE("the soft cap's slope is the derivative of tanh") {
  STATIC_CHECK((!SoftCap{}.is_on() && SoftCap{.inner = 0, .outer = 1}.is_on()));
  constexpr double step = 1e-5;
  for (const double x : {-3.0, 0.0, 0.5, 40.0}) {
    CHECK_THAT(cap_slope(1.0, std::tanh(x)),
               WithinAbs((std::tanh(x + step) - std::tanh(x - step)) / (2 * step), step * step));
  }
}

TEST_CASE("a packed sequence stops at the declared length where a bias or MASK does, even an empty one") {
  constexpr std::array<int32_t, 2> starts{10, 500};
  Features features;
  features.packed_q = features.packed_k = {.starts = {starts.data(), 1}, .lengths = {}, .total = 500};
  const Shape shape{.batch = 1, .seqlen_q = 64, .seqlen_k = 0};
  CHECK(sequence_of(shape, features, 0).keys().size() == 490);
  features.has_bias_or_mask = true;
  CHECK(sequence_of(shape, features, 0).queries().size() == 64);
  CHECK(sequence_of(shape, features, 0).keys().empty());
}

TEST_CASE("a bias keeps what is finite, infinite or NaN about it") {
  CHECK(bias_score(-2) == -2 * log2_e);
  CHECK(std::isfinite(bias_score(lowest)));
  CHECK(bias_score(lowest) <= bias_score(lowest / 4));
  CHECK(bias_score(hidden_score) == hidden_score);
  CHECK(std::isnan(bias_score(NAN)));
}

TEST_CASE("ALiBi lowers a score with the distance") { CHECK(alibi_score(1.0F, 0.25F, 12.0F) == -2); }

TEST_CASE("a sink weighs like a key without a value") {
  // Beside keys of weight 3 in all.
  const float sink_weight = GENERATE(0.0F, 1.0F, 13.0F);
  OnlineSoftmax softmax{.reference = 0, .total_weight = 3};
  const float keys_weight = 3 * softmax.add_sink(std::log(sink_weight), power_of_two);
  CHECK_THAT(keys_weight * softmax.normalizer(), WithinULP(3 / (3 + sink_weight), 4));
  CHECK_THAT(softmax.lse(), WithinULP(std::log(3 + sink_weight), 4));
  CHECK_THAT(sink_gradient(std::log(sink_weight), softmax.lse(), 2),
             WithinULP(sink_weight == 0 ? 0 : -2 * sink_weight / (3 + sink_weight), 8));
}

TEST_CASE("a query that sees no key has its sink for LSE") {
  const float sink = GENERATE(-5000.0F, 0.0F, 5000.0F, hidden_score);
  OnlineSoftmax softmax;
  CHECK(std::isfinite(softmax.add_sink(sink, power_of_two)));
  CHECK_THAT(softmax.lse(), WithinULP(sink, 2));
  CHECK(std::isfinite(sink_gradient(sink, softmax.lse(), 1)));
}

TEST_CASE("dropout takes its seed and offset from RNG_STATE where there is one") {
  const auto words = [](const HeadDropout& head) { return std::pair{head.query_word(9), head.key_word(9)}; };
  const std::array<int64_t, 3> state{-5, 0, 7};
  const Dropout by_scalars{.seed = static_cast<uint64_t>(-5), .offset = 7};
  const Dropout by_state{.seed = 1, .offset = 2, .state = state.data(), .state_stride = 2};
  CHECK(words(by_state.of_head(3, 4)) == words(by_scalars.of_head(3, 4)));
  CHECK(words(by_scalars.of_head(3, 4)) != words(by_scalars.of_head(4, 3)));
  CHECK(words(HeadDropout(1, 2, 0, 0)) != words(HeadDropout(2, 1, 0, 0)));
}

TEST_CASE("a threshold of 0 keeps every score, and the highest keeps none") {
  const HeadDropout head(1, 2, 3, 4);
  for (int position = 0; position < 1000; ++position) {
    REQUIRE(is_kept(head.query_word(position), head.key_word(position / 2), 0U));
    REQUIRE_FALSE(is_kept(head.query_word(position), head.key_word(position / 2), UINT32_MAX));
  }
}

// A decision is made of one word for the row and one for the column, so rectangles are where a pattern would
// show.
TEST_CASE("the decisions at the corners of a rectangle are independent") {
  const int side = GENERATE(1, 2, 64);
  constexpr int count = 400;
  const HeadDropout head(0, 0, 0, 0);
  const auto bit = [&](int query, int key) {
    return is_kept(head.query_word(query), head.key_word(key), 1U << 31U) ? 1 : 0;
  };
  std::array<int, 16> patterns{};
  for (int i = 0; i < count; ++i) {
    for (int j = 0; j < count; ++j) {
      ++patterns[bit(i, j) + (2 * bit(i + side, j)) + (4 * bit(i, j + side)) + (8 * bit(i + side, j + side))];
    }
  }
  constexpr double mean = count * count / 16.0;
  for (const int seen : patterns) CHECK_THAT(seen, WithinAbs(mean, 6 * std::sqrt(mean)));
}

}  // namespace
}  // namespace ck::fmha
