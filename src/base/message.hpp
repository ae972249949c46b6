// Wording errors.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace ck {

[[noreturn]] void throw_formatted(ck_status status, fmt::string_view pattern, fmt::format_args values);

template <class... Values>
[[noreturn]] void fail(ck_status status, fmt::format_string<const Values&...> pattern,
                       const Values&... values) {
  throw_formatted(status, pattern, fmt::make_format_args(values...));
}

template <class... Values>
[[noreturn]] void reject(fmt::format_string<const Values&...> pattern, const Values&... values) {
  throw_formatted(CK_ERROR_INVALID_ARGUMENT, pattern, fmt::make_format_args(values...));
}

// The caller's text in quotes, cut short, with anything but printable ASCII escaped.
std::string quote(std::string_view text);

// Separated by commas.
std::string listed(std::span<const int64_t> numbers);
std::string listed(std::span<const std::string_view> words);

// "did you mean 'x'?" where one of `known` is close to `given`, and the whole list where none is.
std::string suggest(std::string_view given, std::span<const std::string_view> known);

template <class Things, class NameOf>
std::string suggest_among(std::string_view given, const Things& things, NameOf name_of) {
  std::vector<std::string_view> names;
  names.reserve(std::size(things));
  for (const auto& thing : things) names.push_back(std::invoke(name_of, thing));
  return suggest(given, names);
}

}  // namespace ck
