#include "dispatch/tuning_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <iterator>
#include <new>
#include <optional>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "dispatch/json.hpp"
#include "dispatch/locked_file.hpp"
#include "version.hpp"

namespace ck {
namespace {

namespace fs = std::filesystem;

constexpr int format_version = 1;

// Room for some 200000 entries. Every program reads the whole file for its first plan.
constexpr uintmax_t most_mebibytes = 64;

// Writing and destroying recurse.
constexpr int most_levels = 32;

// Its text reads on from the file's name.
class Unusable : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

// What no release can use, and so the only kind of file that may be replaced without being understood.
class Damage : public Unusable {
 public:
  explicit Damage(const std::string& cause) : Unusable("is damaged: " + cause) {}
};

Json empty_document() { return {{"entries", Json::List()}, {"version", format_version}}; }

// Opening a pipe would wait for ever, and a device must not be replaced.
void refuse_all_but_small_files(const fs::path& path) {
  std::error_code left_to_opening;
  const fs::file_status status = fs::status(path, left_to_opening);
  if (!fs::exists(status) && path.has_filename()) return;
  if (!fs::is_regular_file(status)) throw Unusable("is not a regular file");
  if (fs::file_size(path) > most_mebibytes << 20)
    throw Unusable(fmt::format("is larger than {} MiB", most_mebibytes));
}

bool is_blank(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  return text.find_first_not_of(" \t\r\n") == std::string_view::npos;
}

Json parse(const std::string& path, bool& is_too_deep) {
  std::ifstream file(path);
  if (!file && errno == ENOENT) return empty_document();
  if (!file && errno == ENOMEM) throw std::bad_alloc();  // which is no fault of the file's
  if (!file) throw Unusable("can't be read: " + std::generic_category().message(errno));
  const std::string text(std::istreambuf_iterator<char>(file), {});
  if (is_blank(text)) return empty_document();
  // The parser would take it for the end, and what follows would be lost.
  if (text.find('\0') != std::string::npos) throw Damage("it is not JSON in UTF-8 (it has a zero byte)");
  try {
    return Json::parse(text, most_levels, is_too_deep);
  } catch (const std::invalid_argument& fault) {
    throw Damage(fmt::format("it is not JSON in UTF-8 ({})", fault.what()));
  }
}

std::optional<int64_t> integer_in(const Json& value) {
  if (const auto* number = value.as<int64_t>()) return *number;
  if (const auto* number = value.as<uint64_t>()) return std::min<uint64_t>(*number, INT64_MAX);
  return std::nullopt;
}

void check_version(const Json& document) {
  const Json* given = document.find("version");
  double number = 0;
  if (given != nullptr) {
    const auto* real = given->as<double>();
    number = real != nullptr ? *real : static_cast<double>(integer_in(*given).value_or(0));
  }
  if (number < 1) throw Damage("it has no 'version' of 1 or more");
  if (number > format_version) {
    throw Unusable(fmt::format("has format version {}, from a newer release; ckplan {} reads up to {}",
                               number, version, format_version));
  }
}

// `number` counts from 1, for messages.
std::pair<TuningKey, Winner> read_entry(const Json& entry, size_t number) {
  const auto text = [&](const char* field) {
    const Json* value = entry.find(field);
    if (value == nullptr || value->as<std::string>() == nullptr)
      throw Damage(fmt::format("entry {} has no text under '{}'", number, field));
    return *value->as<std::string>();
  };
  TuningKey key;
  key.device = text("device");
  key.op = text("op");
  key.problem = text("problem");
  Winner winner{text("kernel"), {}};
  if (const Json* settings = entry.find("settings")) {
    const auto* members = settings->as<Json::Object>();
    const auto is_integer = [](const Json::Member& member) { return integer_in(member.second).has_value(); };
    if (members == nullptr || !std::ranges::all_of(*members, is_integer))
      throw Damage(fmt::format("the 'settings' of entry {} are not names with integers", number));
    for (const auto& [name, value] : *members) winner.settings[name] = integer_in(value).value_or(0);
  }
  return {std::move(key), std::move(winner)};
}

// Also adds the document's entries to `winners`.
Json read_document(const std::string& path, std::map<TuningKey, Winner>& winners) {
  bool is_too_deep = false;
  Json document = parse(path, is_too_deep);
  check_version(document);
  if (is_too_deep) throw Damage(fmt::format("it has more than {} levels of nesting", most_levels));
  const Json* entries = document.find("entries");
  if (entries == nullptr || entries->as<Json::List>() == nullptr) throw Damage("it has no list of 'entries'");
  size_t number = 0;
  for (const Json& entry : *entries->as<Json::List>()) {
    auto [key, winner] = read_entry(entry, ++number);
    winners.insert_or_assign(std::move(key), std::move(winner));
  }
  return document;
}

// All else stays as it is, with any fields that a later release has added.
void put(Json& document, const TuningKey& key, const Winner& winner, double time_us) {
  Json::List& entries = *document.find("entries")->as<Json::List>();
  std::erase_if(entries, [&](const Json& entry) { return read_entry(entry, 0).first == key; });
  entries.push_back({{"device", key.device},
                     {"kernel", winner.kernel},
                     {"op", key.op},
                     {"problem", key.problem},
                     {"release", version},
                     {"settings", winner.settings},
                     {"time_us", std::round(time_us * 100) / 100}});
}

std::string about(const std::string& path, std::string_view text) {
  return fmt::format("the tuning cache {} {}", path, text);
}

}  // namespace

TuningFile read_tuning_file(const std::string& path) try {
  refuse_all_but_small_files(path);
  TuningFile file;
  read_document(path, file.winners);
  return file;
} catch (const std::runtime_error& fault) {
  return {{}, about(path, fault.what()) + "; plans are made without it"};
}

SaveOutcome add_to_tuning_file(const std::string& path, const TuningKey& key, const Winner& winner,
                               double time_us) try {
  refuse_all_but_small_files(path);
  const LockedFile file(path);
  std::string warning;
  Json document;
  try {
    std::map<TuningKey, Winner> unused;
    document = read_document(path, unused);
  } catch (const Damage& damage) {
    warning =
        about(path, damage.what()) + "; it is kept as " + file.keep_copy("damaged") + ", and begun anew";
    document = empty_document();
  }
  put(document, key, winner, time_us);
  file.replace(document.indented() + '\n');
  return {true, warning};
} catch (const Unusable& fault) {
  return {false, about(path, fault.what()) + "; it is left as it is, and the result is not saved"};
} catch (const std::system_error& fault) {
  return {false, about(path, "can't be written, so the result is not saved: ") + fault.what()};
}

}  // namespace ck
