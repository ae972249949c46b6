// Problems drawn from the suite's seed.
#include <catch2/catch_test_macros.hpp>

#include "conformance/attention/operands.hpp"
#include "conformance/attention/run.hpp"
#include "conformance/attention/variants.hpp"
#include "conformance/random.hpp"
#include "conformance/suite.hpp"

namespace ck::test {
namespace {

Case random_case(Random& random) {
  const auto length = [&] { return random.one_in(2) ? random.pick(edge_lengths) : random.between(1, 300); };
  const int widest = random.one_in(4) ? 256 : 128;
  const auto hdim = [&] {
    return random.one_in(2) ? 32 * random.between(1, widest / 32) : random.between(1, widest);
  };
  const auto side = [&] { return random.one_in(3) ? -1 : random.between(0, 200); };
  Case problem{.heads_k = random.between(1, 2), .seqlen_q = length(), .seqlen_k = length(), .hdim_q = hdim()};
  problem.heads_q = problem.heads_k * random.between(1, 3);
  // The yardstick's largest error says little unless it is taken over a fair number of rows.
  problem.batch = std::min(problem.seqlen_q, problem.seqlen_k) < 16 ? 7 : random.between(1, 2);
  if (random.one_in(3)) problem.hdim_v = hdim();
  problem.mask = random.pick(std::array{Mask{}, top_left(), bottom_right(), top_left(side()),
                                        bottom_right(side()), generic(side(), side())});
  if (random.one_in(3)) problem.data = random.pick(std::array{Data::rising, Data::falling, Data::spikes});
  if (random.one_in(4)) problem.scale = random.between(-20, 20) / 100.0;
  if (random.one_in(6)) problem.alignment = random.pick(std::array{2, 4, 8, 128});
  for (const Slot slot : slots_of(problem)) {
    if (random.one_in(4)) problem.layouts[slot] = random.pick(any_tensor_layouts);
  }
  return problem;
}

Features random_features(Random& random) {
  Features features{.bias =
                        random.pick(std::array{Bias::none, Bias::of_input_type, Bias::fp32, Bias::alibi})};
  if (features.has_elementwise_bias()) {
    features.has_bias_grad = !random.one_in(3);
    if (random.one_in(3)) features.bias_data = BiasData::holes;
  }
  if (random.one_in(3)) features.hidden = Hidden::holes;
  if (random.one_in(3)) features.softcap = random.pick(std::array{0.5, 3.0, 30.0});
  features.has_sinks = random.one_in(3);
  features.has_dlse = random.one_in(3);
  if (random.one_in(3)) {
    features.dropout_p = random.pick(std::array{0.1, 0.25, 0.7});
    features.has_rng_state = random.one_in(2);
  }
  features.is_deterministic = random.one_in(10);
  return features;
}

Case random_case_with_features(Random& random) {
  Case problem = random_case(random);
  problem.features = random_features(random);
  for (const Slot slot : slots_of(problem)) {
    if (!problem.layouts.contains(slot) && random.one_in(8))
      problem.layouts[slot] = random.pick(any_tensor_layouts);
    if ((slot != CK_FMHA_BIAS && slot != CK_FMHA_MASK) || kind_of(problem, slot) != Kind::scores) continue;
    if (random.one_in(2)) problem.layouts[slot] = random.pick(score_broadcasts);
    if (random.one_in(2))
      problem.layouts.try_emplace(slot, head_major).first->second.multiple = aligned_rows.multiple;
  }
  return problem;
}

// The first sequence is the longest.
Packing random_packing(Random& random, int sequences, int longest) {
  Packing packing{.lengths = {longest},
                  .gap = random.one_in(2) ? 0 : random.between(1, 9),
                  .trailing = random.between(0, 2)};
  while (std::ssize(packing.lengths) < sequences) {
    packing.lengths.push_back(random.one_in(5) ? 0 : random.between(1, longest));
  }
  return packing;
}

TEST_CASE("random problems", "[attention][random]") {
  Random random(suite().seed);
  std::vector<Case> cases(80);
  for (Case& problem : cases) problem = random_case(random);
  check_in_alternating_types(cases);
}

TEST_CASE("random combinations of features", "[attention][random][features]") {
  Random random = Random(suite().seed).branch(1);
  std::vector<Case> cases(100);
  for (Case& problem : cases) problem = random_case_with_features(random);
  check_in_alternating_types(cases);
}

TEST_CASE("random combinations of features on packed sequences", "[attention][random][features][group]") {
  Random random = Random(suite().seed).branch(2);
  std::vector<Case> cases(40);
  for (Case& problem : cases) {
    problem = random_case_with_features(random);
    problem.batch += 2;
    problem.group = {random_packing(random, problem.batch, problem.seqlen_q),
                     random_packing(random, problem.batch, problem.seqlen_k)};
  }
  check_in_alternating_types(cases);
}

}  // namespace
}  // namespace ck::test
