#include "base/attributes.hpp"

#include <algorithm>
#include <utility>

#include "base/message.hpp"

namespace ck {
namespace {

void check_kind(const AttributeDef& def, const ck_attribute& given) {
  if (given.kind < 0 || std::cmp_greater_equal(given.kind, kind_names.size())) {
    reject("attribute '{}' has kind {}, which is no ck_kind", def.name, given.kind);
  }
  const bool widens = given.kind == CK_KIND_INTEGER && def.kind == CK_KIND_REAL;
  if (given.kind != static_cast<int32_t>(def.kind) && !widens) {
    reject("attribute '{}' must be of kind {}, but was given as {}", def.name, kind_names[def.kind],
           kind_names[given.kind]);
  }
}

template <class Number>
double checked_number(const AttributeDef& def, Number value) {
  const auto number = static_cast<double>(value);
  if (number >= def.min && number <= def.max) return number;
  reject("attribute '{}' is {}, but must be from {} to {}", def.name, value, def.min, def.max);
}

double word_position(const AttributeDef& def, std::string_view word) {
  const auto found = std::ranges::find(def.words, word);
  if (found == def.words.end()) {
    reject("attribute '{}' can't be {}: it takes {}", def.name, quote(word), listed(def.words));
  }
  return static_cast<double>(found - def.words.begin());
}

}  // namespace

Attributes::Attributes(std::string_view op, std::span<const AttributeDef> defs,
                       std::span<const ck_attribute> given)
    : op_(op), defs_(defs), values_(defs.size()) {
  for (size_t index = 0; index < given.size(); ++index) {
    if (given[index].name == nullptr) reject("attribute {} has a null name", index);
    const size_t position = position_of(given[index].name);
    if (values_[position].is_given) reject("attribute '{}' is given twice", defs[position].name);
    values_[position] = checked_value(defs[position], given[index]);
  }
  for (size_t position = 0; position < defs.size(); ++position) {
    const AttributeDef& def = defs[position];
    if (values_[position].is_given) continue;
    if (def.is_required()) reject("{} needs the attribute '{}' ({})", op, def.name, def.help);
    values_[position].number = def.fallback;
  }
}

Attributes::Value Attributes::checked_value(const AttributeDef& def, const ck_attribute& given) {
  check_kind(def, given);
  Value value;
  value.is_given = true;
  if (given.kind == CK_KIND_INTEGER) {
    value.number = checked_number(def, given.integer);
  } else if (given.kind == CK_KIND_REAL) {
    value.number = checked_number(def, given.real);
  } else if (given.kind == CK_KIND_WORD) {
    if (given.word == nullptr) reject("attribute '{}' has a null word", def.name);
    value.word = given.word;
    if (!def.words.empty()) value.number = word_position(def, value.word);
  } else {
    if (given.list == nullptr || given.list_length == 0) reject("attribute '{}' has an empty list", def.name);
    value.list = {given.list, given.list_length};
  }
  return value;
}

size_t Attributes::position_of(std::string_view name) const {
  const auto found = std::ranges::find(defs_, name, &AttributeDef::name);
  if (found != defs_.end()) return found - defs_.begin();
  reject("{} has no attribute {}; {}", op_, quote(name), suggest_among(name, defs_, &AttributeDef::name));
}

bool Attributes::has(std::string_view name) const { return values_[position_of(name)].is_given; }

int64_t Attributes::integer(std::string_view name, int64_t derived) const {
  const std::optional<double>& number = values_[position_of(name)].number;
  return number ? static_cast<int64_t>(*number) : derived;
}

double Attributes::real(std::string_view name, double derived) const {
  return values_[position_of(name)].number.value_or(derived);
}

std::string_view Attributes::word(std::string_view name) const { return values_[position_of(name)].word; }

std::span<const int64_t> Attributes::list(std::string_view name) const {
  return values_[position_of(name)].list;
}

}  // namespace ck
