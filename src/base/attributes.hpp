// Named values that describe a problem, checked against an op's declarations.
#pragma once

#include <ckplan/ckplan.h>

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ck {

inline constexpr std::array<std::string_view, 4> kind_names{"integer", "real", "word", "list"};

struct AttributeDef {
  std::string_view name{};
  ck_kind kind = CK_KIND_INTEGER;
  double min = 0;  // numbers only
  double max = 0;
  std::span<const std::string_view> words{};  // words only; empty allows any
  // The default: a number, or a word's position in `words`.
  std::optional<double> fallback{};
  // Where there is no fallback: how the planner finds the value. With neither, the attribute is required.
  std::string_view derived{};
  std::string_view help{};
  // For an integer that changes speed and no slot: what tuning tries, in rising order, where it is not given.
  std::span<const int64_t> tuned{};
  std::string_view shorthand_for{};  // the strides attribute that this one is another way to give

  [[nodiscard]] constexpr bool is_required() const { return !fallback && derived.empty(); }
};

// Stands for `derived` in an attribute that must be given.
inline constexpr std::string_view required;

constexpr AttributeDef integer_attribute(std::string_view name, double min, double max,
                                         std::string_view derived, std::string_view help) {
  return {.name = name, .min = min, .max = max, .derived = derived, .help = help};
}

// The first word is the default.
constexpr AttributeDef choice_attribute(std::string_view name, std::span<const std::string_view> words,
                                        std::string_view help) {
  return {.name = name, .kind = CK_KIND_WORD, .words = words, .fallback = 0, .help = help};
}

constexpr AttributeDef flag_attribute(std::string_view name, std::string_view help) {
  return {.name = name, .max = 1, .fallback = 0, .help = help};
}

// The values that tuning found for attributes that the caller left open.
using Settings = std::map<std::string, int64_t>;

// A copy of the caller's values.
class Attributes {
 public:
  // Refuses unknown and repeated names, wrong kinds, values out of range and missing required ones.
  Attributes(std::string_view op, std::span<const AttributeDef> defs, std::span<const ck_attribute> given);

  [[nodiscard]] const AttributeDef& def_of(std::string_view name) const { return defs_[position_of(name)]; }
  [[nodiscard]] bool has(std::string_view name) const;

  // The given value, else the declared default, else `derived`, else 0. Pass `derived` only if leaving the
  // attribute out means just the same as giving that value.
  [[nodiscard]] int64_t integer(std::string_view name, std::optional<int64_t> derived = {}) const;
  [[nodiscard]] double real(std::string_view name, std::optional<double> derived = {}) const;
  [[nodiscard]] bool flag(std::string_view name) const { return integer(name) != 0; }

  // For an enum whose values are the positions of the attribute's words.
  template <class Enum>
  [[nodiscard]] Enum choice(std::string_view name, Enum derived = {}) const {
    return static_cast<Enum>(integer(name, static_cast<int64_t>(derived)));
  }

  // Empty where not given.
  [[nodiscard]] std::string_view word(std::string_view name) const;
  [[nodiscard]] std::span<const int64_t> list(std::string_view name) const;

  // Those that tuning may set: they have values to try, and were not given.
  [[nodiscard]] std::vector<const AttributeDef*> open_to_tuning() const;

  // Refuses a setting that is not open to tuning, or out of range.
  [[nodiscard]] Attributes with(const Settings& settings) const;

  // The given ones, less those that only repeat a default or what the planner derived. They point into this.
  [[nodiscard]] std::vector<ck_attribute> beyond_defaults() const;

 private:
  struct Value {
    bool is_given = false;
    mutable std::optional<double> derived;  // what the planner would have taken, once it has asked
    std::optional<double> number;           // every declared range is exact in a double
    std::string word;
    std::vector<int64_t> list;
  };

  static Value checked_value(const AttributeDef& def, const ck_attribute& given);
  [[nodiscard]] size_t position_of(std::string_view name) const;

  std::string_view op_;
  std::span<const AttributeDef> defs_;
  std::vector<Value> values_;
};

}  // namespace ck
