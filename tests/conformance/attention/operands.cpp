#include "conformance/attention/operands.hpp"

#include <algorithm>

namespace ck::test {
namespace {

// A prime, so that no power of two and no usual count of blocks leads from a sequence to its twin.
constexpr int64_t distinct_sequences = 7;

struct Operand {
  Slot slot;
  const char* name;
  Kind kind;
  std::optional<ElementType> type{};  // where it is not the case's
};

constexpr auto operands = std::to_array<Operand>({
    {CK_FMHA_Q, "Q", Kind::queries},
    {CK_FMHA_K, "K", Kind::keys},
    {CK_FMHA_V, "V", Kind::keys},
    {CK_FMHA_O, "O", Kind::queries},
    {CK_FMHA_LSE, "LSE", Kind::statistic, ElementType::fp32},
    {CK_FMHA_DO, "DO", Kind::queries},
    {CK_FMHA_DQ, "DQ", Kind::queries},
    {CK_FMHA_DK, "DK", Kind::keys},
    {CK_FMHA_DV, "DV", Kind::keys},
    {CK_FMHA_D, "D", Kind::statistic, ElementType::fp32},
    {CK_FMHA_DQ_ACC, "DQ_ACC", Kind::queries, ElementType::fp32},
    {CK_FMHA_BIAS, "BIAS", Kind::scores},
    {CK_FMHA_DBIAS, "DBIAS", Kind::scores},
    {CK_FMHA_MASK, "MASK", Kind::scores, ElementType::uint8},
    {CK_FMHA_SINKS, "SINKS", Kind::per_head, ElementType::fp32},
    {CK_FMHA_DSINKS, "DSINKS", Kind::per_head, ElementType::fp32},
    {CK_FMHA_DLSE, "DLSE", Kind::statistic, ElementType::fp32},
    {CK_FMHA_RANDVAL, "RANDVAL", Kind::scores, ElementType::uint8},
    {CK_FMHA_RNG_STATE, "RNG_STATE", Kind::integers, ElementType::int64},
    {CK_FMHA_SEQSTART_Q, "SEQSTART_Q", Kind::integers, ElementType::int32},
    {CK_FMHA_SEQSTART_K, "SEQSTART_K", Kind::integers, ElementType::int32},
    {CK_FMHA_SEQLEN_Q, "SEQLEN_Q", Kind::integers, ElementType::int32},
    {CK_FMHA_SEQLEN_K, "SEQLEN_K", Kind::integers, ElementType::int32},
});

const Operand& operand_in(Slot slot) { return *std::ranges::find(operands, slot, &Operand::slot); }

bool is_in_use(const Case& problem, Slot slot) {
  const Features& features = problem.features;
  switch (slot) {
    case CK_FMHA_BIAS: return features.bias != Bias::none;
    case CK_FMHA_DBIAS: return features.has_bias_grad;
    case CK_FMHA_MASK: return features.hidden != Hidden::no_mask;
    case CK_FMHA_SINKS:
    case CK_FMHA_DSINKS: return features.has_sinks;
    case CK_FMHA_DLSE: return features.has_dlse;
    case CK_FMHA_RANDVAL: return features.dropout_p > 0;
    case CK_FMHA_RNG_STATE: return features.has_rng_state;
    case CK_FMHA_SEQSTART_Q:
    case CK_FMHA_SEQSTART_K: return problem.group.has_value();
    case CK_FMHA_SEQLEN_Q: return problem.group && problem.group->q.gap > 0;
    case CK_FMHA_SEQLEN_K: return problem.group && problem.group->k.gap > 0;
    default: return true;
  }
}

Axes score_shape(const Case& problem, Slot slot) {
  Axes shape{problem.batch, problem.seqlen_q, problem.heads_q, problem.seqlen_k};
  const Axes bias_steps = layout_of(problem, CK_FMHA_BIAS).steps;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (slot == CK_FMHA_DBIAS && bias_steps[axis] == 0) shape[axis] = 1;
  }
  return shape;
}

int64_t list_length(const Case& problem, Slot slot) {
  if (slot == CK_FMHA_RNG_STATE) return 2;
  return slot == CK_FMHA_SEQSTART_Q || slot == CK_FMHA_SEQSTART_K ? problem.batch + 1 : problem.batch;
}

}  // namespace

std::vector<Slot> slots_of(const Case& problem) {
  std::vector<Slot> slots;
  for (const Operand& operand : operands) {
    if (is_in_use(problem, operand.slot)) slots.push_back(operand.slot);
  }
  return slots;
}

const char* name_of(Slot slot) { return operand_in(slot).name; }

Kind kind_of(const Case& problem, Slot slot) {
  return slot == CK_FMHA_BIAS && problem.features.bias == Bias::alibi ? Kind::per_head
                                                                      : operand_in(slot).kind;
}

ElementType type_of(const Case& problem, Slot slot) {
  const bool is_bias = slot == CK_FMHA_BIAS || slot == CK_FMHA_DBIAS;
  if (is_bias && problem.features.bias != Bias::of_input_type) return ElementType::fp32;
  return operand_in(slot).type.value_or(problem.type);
}

Layout layout_of(const Case& problem, Slot slot) {
  if (problem.layouts.contains(slot)) return problem.layouts.at(slot);
  const Kind kind = kind_of(problem, slot);
  if (kind == Kind::queries || kind == Kind::keys) return {};
  return {.order = {batch_axis, head_axis, position_axis, channel_axis}};
}

Axes shape_of(const Case& problem, Slot slot) {
  const int batch = problem.group ? 1 : problem.batch;
  const int queries = problem.group ? problem.group->q.total() : problem.seqlen_q;
  const int keys = problem.group ? problem.group->k.total() : problem.seqlen_k;
  const bool holds_values =
      slot == CK_FMHA_V || slot == CK_FMHA_DV || slot == CK_FMHA_O || slot == CK_FMHA_DO;
  const int channels = holds_values ? problem.hdim_v : problem.hdim_q;
  switch (kind_of(problem, slot)) {
    case Kind::queries: return {batch, queries, problem.heads_q, channels};
    case Kind::keys: return {batch, keys, problem.heads_k, channels};
    case Kind::statistic: return {batch, queries, problem.heads_q, 1};
    case Kind::scores: return score_shape(problem, slot);
    case Kind::per_head: return {1, 1, problem.heads_q, 1};
    case Kind::integers: break;
  }
  return {1, 1, 1, list_length(problem, slot)};
}

Axes distinct_shape(const Case& problem, Slot slot) {
  Axes shape = shape_of(problem, slot);
  if (problem.is_plain()) shape[batch_axis] = std::min(shape[batch_axis], distinct_sequences);
  return shape;
}

std::vector<Axis> axes_of(const Case& problem, Slot slot) {
  std::vector<Axis> axes;
  switch (kind_of(problem, slot)) {
    case Kind::queries:
    case Kind::keys: axes = {position_axis, head_axis, channel_axis}; break;
    case Kind::statistic: axes = {head_axis, position_axis}; break;
    case Kind::scores: return {batch_axis, head_axis, position_axis, channel_axis};
    case Kind::per_head: return {head_axis};
    case Kind::integers: return {channel_axis};
  }
  if (!problem.group) axes.insert(axes.begin(), batch_axis);
  return axes;
}

}  // namespace ck::test
