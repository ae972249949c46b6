#include "ops/fmha/scalars.hpp"

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "base/message.hpp"

namespace ck::fmha {
namespace {

constexpr auto defs = std::to_array<ScalarDef>({
    {"RAW_SCALE", CK_KIND_REAL, "multiplies q . k; starts at 1 / sqrt(hdim_q)"},
    {"SCALE", CK_KIND_REAL, "RAW_SCALE * log2(e)"},
    {"NUM_HEAD_Q", CK_KIND_INTEGER, "nhead_q"},
    {"NHEAD_RATIO_QK", CK_KIND_INTEGER, "nhead_q / nhead_k"},
    {"P_UNDROP", CK_KIND_REAL, "the chance that dropout keeps a score"},
    {"RP_UNDROP", CK_KIND_REAL, "1 / P_UNDROP"},
    {"DROP_SEED", CK_KIND_INTEGER, "dropout's seed"},
    {"DROP_OFFSET", CK_KIND_INTEGER, "dropout's offset"},
    {"WINDOW_SIZE_LEFT", CK_KIND_INTEGER, "keys visible before the diagonal; -1 for all"},
    {"WINDOW_SIZE_RIGHT", CK_KIND_INTEGER, "keys visible after the diagonal; -1 for all"},
    {"MASK_TYPE", CK_KIND_INTEGER, "0 none, 1 top-left, 2 bottom-right, 3 generic"},
    {"SOFTCAP", CK_KIND_REAL, "the cap on scores"},
});
static_assert(defs.size() == CK_FMHA_SOFTCAP + 1 && defs.size() <= max_scalar_slots);

// Leaves room for the factor log2(e) in fp32.
constexpr double largest_real = std::numeric_limits<float>::max() / 2;

bool is_used(const Problem& problem, size_t slot) {
  if (!computes_scores(problem.pass)) return false;
  if (slot <= CK_FMHA_NHEAD_RATIO_QK) return true;
  if (slot <= CK_FMHA_DROP_OFFSET) return problem.spec.algorithm.has_dropout;
  if (slot <= CK_FMHA_MASK_TYPE) return problem.spec.algorithm.mask != MaskKind::none;
  return problem.softcap > 0;
}

void set_scale(Scalars& values, double raw_scale) {
  values[CK_FMHA_RAW_SCALE].real = raw_scale;
  values[CK_FMHA_SCALE].real = raw_scale * std::numbers::log2e;
}

void set_chance_to_keep(Scalars& values, double chance) {
  values[CK_FMHA_P_UNDROP].real = chance;
  values[CK_FMHA_RP_UNDROP].real = 1 / chance;
}

}  // namespace

std::span<const ScalarDef> scalar_defs() { return defs; }

std::vector<ScalarSlot> plan_scalars(const Problem& problem) {
  std::vector<ScalarSlot> slots(defs.size());
  for (size_t slot = 0; slot < defs.size(); ++slot) {
    slots[slot] = {defs[slot].name, is_used(problem, slot) ? CK_USE_OPTIONAL : CK_USE_UNUSED,
                   defs[slot].kind};
  }
  return slots;
}

Scalars derive_scalars(const Problem& problem) {
  Scalars values{};
  set_scale(values, 1 / std::sqrt(problem.shape.hdim_q));
  set_chance_to_keep(values, 1 - problem.dropout_p);
  values[CK_FMHA_NUM_HEAD_Q].integer = problem.shape.heads_q;
  values[CK_FMHA_NHEAD_RATIO_QK].integer = problem.shape.group_size();
  values[CK_FMHA_WINDOW_SIZE_LEFT].integer = problem.window.left;
  values[CK_FMHA_WINDOW_SIZE_RIGHT].integer = problem.window.right;
  values[CK_FMHA_MASK_TYPE].integer = static_cast<int64_t>(problem.spec.algorithm.mask);
  values[CK_FMHA_SOFTCAP].real = problem.softcap;
  return values;
}

void Problem::set_scalar(Scalars& values, int slot, Scalar value) const {
  if (value == values[slot]) return;
  const auto require = [&](bool holds, std::string_view rule) {
    if (holds) return;
    const auto text = [&](Scalar scalar) {
      return defs[slot].kind == CK_KIND_REAL ? fmt::format("{}", scalar.real)
                                             : std::to_string(scalar.integer);
    };
    reject("{} can't change from {} to {}: {}", defs[slot].name, text(values[slot]), text(value), rule);
  };
  require(scalars[slot].use != CK_USE_UNUSED, "this plan doesn't use it, and attributes decide that");
  require(std::abs(value.real) <= largest_real, "it must be finite in fp32");
  switch (slot) {
    case CK_FMHA_RAW_SCALE: set_scale(values, value.real); break;
    case CK_FMHA_SCALE: set_scale(values, value.real / std::numbers::log2e); break;
    case CK_FMHA_P_UNDROP:
      require(value.real >= 1 / largest_real && value.real <= 1, "it must be above 0 and at most 1");
      set_chance_to_keep(values, value.real);
      break;
    case CK_FMHA_RP_UNDROP:
      require(value.real >= 1, "it must be at least 1");
      set_chance_to_keep(values, 1 / value.real);
      break;
    case CK_FMHA_WINDOW_SIZE_LEFT:
    case CK_FMHA_WINDOW_SIZE_RIGHT:
      require(value.integer >= -1, "it must be at least 0, or -1 for no bound");
      break;
    case CK_FMHA_SOFTCAP:
      require(value.real >= smallest_softcap && value.real <= largest_softcap,
              "it must be positive, from 1e-20 to 1e20");
      break;
    case CK_FMHA_DROP_SEED:
    case CK_FMHA_DROP_OFFSET: break;
    default: require(false, "that contradicts the attributes that the plan was made with");
  }
  values[slot] = value;
}

}  // namespace ck::fmha
