#include "dispatch/tuning_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <iterator>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <system_error>
#include <utility>
#include <vector>

#include "build_stamp.hpp"
#include "dispatch/locked_file.hpp"

namespace ck {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr int format_version = 1;

// Room for some 200000 entries. Every program reads the whole file for its first plan.
constexpr uintmax_t most_mebibytes = 64;

// Writing recurses, and indents each level.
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

Json empty_document() { return {{"version", format_version}, {"entries", Json::array()}}; }

// The parser's message starts with its own code, and may end with any length of the file's bytes.
std::string_view gist(std::string_view message) {
  message.remove_prefix(message.find("] ") + 2);
  return message.substr(0, message.find("; last read"));
}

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

Json parse(const std::string& path) {
  std::ifstream file(path);
  if (!file && errno == ENOENT) return empty_document();
  if (!file) throw Unusable("can't be read: " + std::generic_category().message(errno));
  const std::string text(std::istreambuf_iterator<char>(file), {});
  if (is_blank(text)) return empty_document();
  // The parser would take it for the end, and what follows would be lost.
  if (text.find('\0') != std::string::npos) throw Damage("it is not JSON in UTF-8 (it has a zero byte)");
  try {
    return Json::parse(text);
  } catch (const Json::exception& fault) {
    throw Damage(fmt::format("it is not JSON in UTF-8 ({})", gist(fault.what())));
  }
}

void check_nesting(const Json& document) {
  std::vector<const Json*> level{&document};
  for (int depth = 1; !level.empty(); ++depth) {
    if (depth > most_levels) throw Damage(fmt::format("it has more than {} levels of nesting", most_levels));
    for (const Json* outer : std::exchange(level, {})) {
      for (const Json& inner : *outer) {
        if (inner.is_structured()) level.push_back(&inner);
      }
    }
  }
}

void check_entry(const Json& entry, size_t number) {
  for (const char* field : {"device", "op", "problem", "kernel"}) {
    if (!entry.contains(field) || !entry[field].is_string())
      throw Damage(fmt::format("entry {} has no text under '{}'", number, field));
  }
  const auto settings = entry.find("settings");
  if (settings == entry.end()) return;
  if (!settings->is_object() ||
      !std::all_of(settings->begin(), settings->end(), std::mem_fn(&Json::is_number_integer)))
    throw Damage(fmt::format("the 'settings' of entry {} are not names with integers", number));
}

Json read_document(const std::string& path) {
  Json document = parse(path);
  const auto given = document.find("version");
  if (given == document.end() || !given->is_number() || *given < 1)
    throw Damage("it has no 'version' of 1 or more");
  if (*given > format_version) {
    throw Unusable(fmt::format("has format version {}, from a newer release; ckplan {} reads up to {}",
                               given->dump(), version, format_version));
  }
  check_nesting(document);
  if (!document["entries"].is_array()) throw Damage("it has no list of 'entries'");
  size_t number = 0;
  for (const Json& entry : document["entries"]) check_entry(entry, ++number);
  return document;
}

TuningKey key_of(const Json& entry) { return {entry["problem"], entry["op"], entry["device"]}; }

// All else stays as it is, with any fields that a later release has added.
void put(Json& document, const TuningKey& key, const Winner& winner, double time_us) {
  auto& entries = document["entries"].get_ref<Json::array_t&>();
  std::erase_if(entries, [&](const Json& entry) { return key_of(entry) == key; });
  entries.push_back({{"device", key.device},
                     {"op", key.op},
                     {"problem", key.problem},
                     {"kernel", winner.kernel},
                     {"settings", winner.settings},
                     {"time_us", std::round(time_us * 100) / 100},
                     {"release", version}});
}

std::string about(const std::string& path, std::string_view text) {
  return fmt::format("the tuning cache {} {}", path, text);
}

}  // namespace

TuningFile read_tuning_file(const std::string& path) try {
  refuse_all_but_small_files(path);
  const Json document = read_document(path);
  TuningFile file;
  for (const Json& entry : document["entries"])
    file.winners[key_of(entry)] = {entry["kernel"], entry.value("settings", Settings{})};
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
    document = read_document(path);
  } catch (const Damage& damage) {
    warning =
        about(path, damage.what()) + "; it is kept as " + file.keep_copy("damaged") + ", and begun anew";
    document = empty_document();
  }
  put(document, key, winner, time_us);
  file.replace(document.dump(2, ' ', false, Json::error_handler_t::replace) + '\n');
  return {true, warning};
} catch (const Unusable& fault) {
  return {false, about(path, fault.what()) + "; it is left as it is, and the result is not saved"};
} catch (const std::system_error& fault) {
  return {false, about(path, "can't be written, so the result is not saved: ") + fault.what()};
}

}  // namespace ck
