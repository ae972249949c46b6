#include "base/message.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>
#include <vector>

namespace ck {
namespace {

constexpr size_t longest_quote = 120;

bool same_letter(char a, char b) {
  return std::tolower(static_cast<unsigned char>(a)) == std::tolower(static_cast<unsigned char>(b));
}

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < to.size(); ++j) {
      const size_t replaced = diagonal + (same_letter(letter, to[j]) ? 0 : 1);
      diagonal = std::exchange(row[j + 1], std::min({replaced, row[j] + 1, row[j + 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

void throw_formatted(ck_status status, fmt::string_view pattern, fmt::format_args values) {
  throw Error(status, fmt::vformat(pattern, values));
}

std::string quote(std::string_view text) {
  std::string quoted = "'";
  for (const char letter : text.substr(0, longest_quote)) {
    const bool is_printable = letter >= ' ' && letter <= '~';
    quoted += is_printable ? std::string(1, letter) : fmt::format("\\x{:02x}", static_cast<uint8_t>(letter));
  }
  return quoted + (text.size() > longest_quote ? "...'" : "'");
}

std::string listed(std::span<const int64_t> numbers) { return fmt::to_string(fmt::join(numbers, ", ")); }

std::string listed(std::span<const std::string_view> words) { return fmt::to_string(fmt::join(words, ", ")); }

std::string suggest(std::string_view given, std::span<const std::string_view> known) {
  given = given.substr(0, longest_quote);
  const auto distance = [&](std::string_view name) { return edit_distance(given, name); };
  const auto nearest = std::ranges::min_element(known, {}, distance);
  if (nearest != known.end() && 2 * distance(*nearest) <= std::max(given.size(), nearest->size())) {
    return fmt::format("did you mean '{}'?", *nearest);
  }
  return "choose from " + listed(known);
}

}  // namespace ck
