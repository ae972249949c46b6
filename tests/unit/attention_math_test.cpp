// The arithmetic that all back ends share, against brute force.
#include <array>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#include <vector>

#include "ops/fmha/softmax.hpp"
#include "ops/fmha/visibility.hpp"

namespace ck::fmha {
namespace {

using Positions = std::vector<int>;

template <class Keep>
Positions positions_in(Range range, Keep keep) {
  Positions positions;
  for (int position = range.begin; position < range.end; ++position) {
    if (keep(position)) positions.push_back(position);
  }
  return positions;
}

Positions positions_in(Range range) {
  return positions_in(range, [](int /*position*/) { return true; });
}

// A mask as its definition reads.
struct Band {
  int queries;
  int keys;
  int offset;
  Window window;

  [[nodiscard]] bool shows(int query, int key) const {
    return (window.left == -1 || query + offset - key <= window.left) &&
           (window.right == -1 || key - query - offset <= window.right);
  }
  [[nodiscard]] int keys_shown(int query, Range some_keys) const {
    return static_cast<int>(positions_in(some_keys, [&](int key) { return shows(query, key); }).size());
  }
  [[nodiscard]] int queries_shown(int key, Range some_queries) const {
    return static_cast<int>(positions_in(some_queries, [&](int query) { return shows(query, key); }).size());
  }
};

std::vector<Range> ranges_within(int length) {
  std::vector<Range> ranges;
  for (int begin = 0; begin < length; ++begin) {
    for (int end = begin + 1; end <= length; ++end) ranges.push_back({begin, end});
  }
  return ranges;
}

void check_against_definition(const Band& band) {
  const Visibility visibility = Visibility::make(band.queries, band.keys, band.offset, band.window);
  const Range all_queries{0, band.queries};
  const Range all_keys{0, band.keys};
  for (const Range some : ranges_within(band.queries)) {
    CAPTURE(some.begin, some.end);
    REQUIRE(positions_in(visibility.keys_seen_by(some)) ==
            positions_in(all_keys, [&](int key) { return band.queries_shown(key, some) > 0; }));
    REQUIRE(positions_in(visibility.keys_seen_by_all(some)) ==
            positions_in(all_keys, [&](int key) { return band.queries_shown(key, some) == some.size(); }));
  }
  for (const Range some : ranges_within(band.keys)) {
    CAPTURE(some.begin, some.end);
    const Positions seeing_any =
        positions_in(all_queries, [&](int query) { return band.keys_shown(query, some) > 0; });
    REQUIRE(positions_in(visibility.queries_seeing(some)) == seeing_any);
    REQUIRE(positions_in(visibility.queries_seeing_all(some)) == positions_in(all_queries, [&](int query) {
              return band.keys_shown(query, some) == some.size();
            }));
    // The last tile of keys may run past the end.
    if (some.end == band.keys)
      REQUIRE(positions_in(visibility.queries_seeing({some.begin, some.end + 9})) == seeing_any);
  }
  REQUIRE(visibility.queries_seeing({band.keys, band.keys + 9}).empty());
  REQUIRE(visibility.queries_seeing_all({0, band.keys + 1}).empty());

  int pairs = 0;
  for (int query = 0; query < band.queries; ++query) pairs += band.keys_shown(query, all_keys);
  REQUIRE(visibility.visible_pairs() == pairs);
  if (band.queries > 0 && band.keys > 0)
    REQUIRE(visibility.hides_nothing() == (pairs == band.queries * band.keys));
}

TEST_CASE("Range") {
  constexpr Range range{2, 5};
  STATIC_CHECK(range.size() == 3);
  STATIC_CHECK((range.contains(2) && range.contains(4) && !range.contains(1) && !range.contains(5)));
  STATIC_CHECK((!range.empty() && Range{2, 2}.empty() && Range{3, 2}.empty()));
}

TEST_CASE("Visibility agrees with the definition of a window") {
  const int queries = GENERATE(0, 1, 2, 4, 7);
  const int keys = GENERATE(0, 1, 3, 4, 6);
  constexpr std::array<int64_t, 7> sides{-1, 0, 1, 2, 5, 6, INT64_MAX};
  for (const int offset : {0, keys - queries}) {
    for (const int64_t left : sides) {
      for (const int64_t right : sides) {
        CAPTURE(queries, keys, offset, left, right);
        check_against_definition({queries, keys, offset, {left, right}});
      }
    }
  }
}

TEST_CASE("Visibility doesn't overflow at the longest lengths") {
  // An overflow would not be a constant expression.
  constexpr int longest = max_sequence_length;
  constexpr Visibility open = Visibility::make(longest, longest, 0, {INT64_MAX, -1});
  STATIC_CHECK(open.keys_seen_by({longest - 1, longest + 255}).size() == longest);
  STATIC_CHECK(open.queries_seeing({longest - 1, longest + 255}).size() == longest);
  STATIC_CHECK(open.visible_pairs() == 1.0 * longest * longest);
  constexpr Visibility causal = Visibility::make(longest, 1, 1 - longest, {-1, 0});
  STATIC_CHECK(causal.queries_seeing({0, 128}).begin == longest - 1);
  STATIC_CHECK(causal.visible_pairs() == 1);
}

float power_of_two(float exponent) { return std::exp2(exponent); }

// Takes the scores one at a time, each with its own position as its value.
std::pair<OnlineSoftmax, float> run_online(const std::vector<float>& scores) {
  OnlineSoftmax softmax;
  float weighted_sum = 0;
  for (size_t key = 0; key < scores.size(); ++key) {
    weighted_sum *= softmax.raise_to(scores[key], power_of_two);
    const float weight = std::exp2(scores[key] - softmax.reference);
    softmax.total_weight += weight;
    weighted_sum += weight * static_cast<float>(key);
  }
  return {softmax, weighted_sum * softmax.normalizer()};
}

TEST_CASE("the online softmax gives the plain one, wherever the scores lie") {
  const float shift = GENERATE(0.0F, 5000.0F, -5000.0F);
  // The weights are 0, 1, 4, 2, 0 and 1 eighths.
  const auto [softmax, mean] = run_online({hidden_score, shift, shift + 2, shift + 1, hidden_score, shift});
  CHECK(mean == (1 + (4 * 2) + (2 * 3) + 5) / 8.0F);
  CHECK(softmax.lse() == (shift + 3) * std::numbers::ln2_v<float>);
}

TEST_CASE("a query that sees no key gets 0, minus infinity and no gradient") {
  for (const auto& scores : {std::vector<float>{}, {hidden_score, hidden_score}}) {
    const auto [softmax, mean] = run_online(scores);
    CHECK(mean == 0);
    CHECK(softmax.lse() == hidden_score);
    CHECK(std::exp2(hidden_score - reference_from_lse(softmax.lse())) == 0);
  }
}

TEST_CASE("the backward pass recovers probabilities from LSE") {
  CHECK(reference_from_lse(4) == 4 * std::numbers::log2e_v<float>);
  CHECK(score_gradient(0.25F, 7.0F, 3.0F) == 1);
}

}  // namespace
}  // namespace ck::fmha
