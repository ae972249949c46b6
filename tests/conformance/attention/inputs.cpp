#include "conformance/attention/inputs.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "conformance/attention/dropout.hpp"
#include "conformance/attention/operands.hpp"
#include "conformance/random.hpp"

namespace ck::test {
namespace {

constexpr float minus_infinity = -std::numeric_limits<float>::infinity();

// The first channel of Q and K shapes the scores. The largest scores of a slope lie near zero, where
// rounding them costs the yardstick little, so that the bound stays tight.
float shaped_value(const Case& problem, Slot slot, const Axes& index, Random& random) {
  const float value = random.bell();
  const bool is_query = slot == CK_FMHA_Q;
  if (problem.data == Data::opposed) return is_query ? 4 : -4;
  if (problem.data == Data::anchor) {
    if (index[channel_axis] != 0) return value / 4;
    return is_query || index[position_axis] == 0 ? 9.5F : 0;
  }
  if (problem.data == Data::normal || index[channel_axis] != 0) return value;
  if (problem.data == Data::spikes) return !is_query && random.one_in(100) ? 160 * value : value;
  if (is_query) return std::copysign(2 * value, static_cast<float>(problem.scale.value_or(1)));
  const int64_t key = index[position_axis];
  return static_cast<float>(problem.data == Data::rising ? key - problem.seqlen_k : -key) / 4;
}

bool is_hole(const Axes& index, Random& random) {
  constexpr int64_t beyond_first_tile = 140;
  const int64_t turn = (index[batch_axis] + index[position_axis] + index[head_axis]) % 13;
  return random.one_in(5) || turn == 5 || (turn == 2 && index[channel_axis] < beyond_first_tile);
}

bool is_nan_key(int64_t key) { return key % 5 == 2; }

bool is_hidden(Hidden hidden, const Axes& index, Random& random) {
  if (hidden == Hidden::holes) return is_hole(index, random);
  if (hidden == Hidden::nan_keys) return is_nan_key(index[channel_axis]);
  if (hidden == Hidden::nan_keys_past_diagonal)
    return is_nan_key(index[channel_axis]) && index[position_axis] >= index[channel_axis];
  return std::max(index[position_axis], index[channel_axis]) >= 4;
}

float bias_value(const Features& features, const Axes& index, Random& random) {
  if (features.bias == Bias::alibi)
    return (features.bias_data == BiasData::negative_slopes ? -1.0F : 1.0F) * std::exp2(random.bell() - 5);
  if (features.bias_data == BiasData::zero) return 0;
  return features.bias_data == BiasData::holes && is_hole(index, random) ? minus_infinity : random.bell();
}

float value_at(const Case& problem, Slot slot, const Axes& index, Random& random) {
  switch (slot) {
    case CK_FMHA_Q:
    case CK_FMHA_K: return shaped_value(problem, slot, index, random);
    case CK_FMHA_V:
      return random.bell() + (problem.data == Data::anchor && index[position_axis] > 0 ? 4.0F : 0.0F);
    case CK_FMHA_BIAS: return bias_value(problem.features, index, random);
    case CK_FMHA_MASK: return is_hidden(problem.features.hidden, index, random) ? 0 : 1;
    // Most weigh about as much as a few dozen keys.
    case CK_FMHA_SINKS: return index[head_axis] % 4 == 3 ? minus_infinity : 3 + (2 * random.bell());
    default: return random.bell();
  }
}

// For each position of the tensor's packed axis, whether it belongs to a sequence.
std::vector<bool> positions_in_use(const Case& problem, Slot slot) {
  std::vector<bool> is_used(shape_of(problem, slot)[position_axis]);
  for (int sequence = 0; sequence < problem.batch; ++sequence) {
    const Extent extent =
        kind_of(problem, slot) == Kind::keys ? problem.keys(sequence) : problem.queries(sequence);
    std::fill_n(is_used.begin() + extent.start, extent.length, true);
  }
  return is_used;
}

}  // namespace

HostTensor<float> make_input(const Case& problem, Slot slot, int seed) {
  HostTensor<float> tensor(distinct_shape(problem, slot));
  const ElementType type = type_of(problem, slot);
  const Axes steps = layout_of(problem, slot).steps;
  const Random tensor_random = Random(seed).branch(problem.seqlen_q).branch(problem.seqlen_k).branch(slot);
  for_each_row(tensor.shape(), [&](const Axes& row) {
    // All along a broadcast axis, the values are those at index 0.
    Axes index{};
    Random random = tensor_random;
    for (const Axis axis : {batch_axis, position_axis, head_axis}) {
      if (steps[axis] != 0) index[axis] = row[axis];
      random = random.branch(index[axis]);
    }
    const std::span<float> values = tensor.row(row);
    for (int64_t& channel = index[channel_axis]; channel < std::ssize(values); ++channel) {
      const bool repeats = channel > 0 && steps[channel_axis] == 0;
      values[channel] = repeats ? values[0] : round_to(type, value_at(problem, slot, index, random));
    }
  });
  return tensor;
}

HostTensor<double> make_integers(const Case& problem, Slot slot) {
  HostTensor<double> tensor(shape_of(problem, slot));
  const std::span<double> values = tensor.values();
  if (slot == CK_FMHA_RNG_STATE) {
    std::ranges::copy(std::array{usual_stream.seed, usual_stream.offset}, values.begin());
    return tensor;
  }
  if (problem.bad_lists.contains(slot)) {
    std::ranges::copy(problem.bad_lists.at(slot), values.begin());
    return tensor;
  }
  const auto [queries, keys] = problem.group.value_or(Packings{});
  const Packing& packing = slot == CK_FMHA_SEQSTART_Q || slot == CK_FMHA_SEQLEN_Q ? queries : keys;
  const bool holds_starts = slot == CK_FMHA_SEQSTART_Q || slot == CK_FMHA_SEQSTART_K;
  for (int64_t sequence = 0; sequence < std::ssize(values); ++sequence) {
    values[sequence] = holds_starts ? packing.start(sequence) : packing.lengths[sequence];
  }
  return tensor;
}

std::vector<bool> nan_positions(const Case& problem, Slot slot) {
  std::vector<bool> is_nan(shape_of(problem, slot)[position_axis]);
  if (problem.group && is_per_token(kind_of(problem, slot))) {
    is_nan = positions_in_use(problem, slot);
    is_nan.flip();
  }
  if ((slot == CK_FMHA_K || slot == CK_FMHA_V) && problem.features.hidden >= Hidden::nan_keys) {
    for (int sequence = 0; sequence < problem.batch; ++sequence) {
      const Extent keys = problem.keys(sequence);
      for (int key = 0; key < keys.length; ++key) is_nan[keys.start + key] = is_nan_key(key);
    }
  }
  return is_nan;
}

}  // namespace ck::test
