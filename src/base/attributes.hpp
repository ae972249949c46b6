// Named values that describe a problem, checked against an op's declarations.
#pragma once

#include <ckplan/ckplan.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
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

// Refers to the caller's values, so it lives only while a plan is being made.
class Attributes {
 public:
  // Refuses unknown and repeated names, wrong kinds, values out of range and missing required ones.
  Attributes(std::string_view op, std::span<const AttributeDef> defs, std::span<const ck_attribute> given);

  [[nodiscard]] bool has(std::string_view name) const;

  // The given value, else the declared default, else `derived`.
  [[nodiscard]] int64_t integer(std::string_view name, int64_t derived = 0) const;
  [[nodiscard]] double real(std::string_view name, double derived = 0) const;
  [[nodiscard]] bool flag(std::string_view name) const { return integer(name) != 0; }

  // For an enum whose values are the positions of the attribute's words.
  template <class Enum>
  [[nodiscard]] Enum choice(std::string_view name, Enum derived = {}) const {
    return static_cast<Enum>(integer(name, static_cast<int64_t>(derived)));
  }

  // Empty where not given.
  [[nodiscard]] std::string_view word(std::string_view name) const;
  [[nodiscard]] std::span<const int64_t> list(std::string_view name) const;

 private:
  struct Value {
    bool is_given = false;
    std::optional<double> number;  // every declared range is exact in a double
    std::string_view word;
    std::span<const int64_t> list;
  };

  static Value checked_value(const AttributeDef& def, const ck_attribute& given);
  [[nodiscard]] size_t position_of(std::string_view name) const;

  std::string_view op_;
  std::span<const AttributeDef> defs_;
  std::vector<Value> values_;
};

}  // namespace ck
