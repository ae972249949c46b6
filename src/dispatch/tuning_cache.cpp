#include "dispatch/tuning_cache.hpp"

#include <cstdlib>
#include <string_view>
#include <utility>

#include "base/fork_safe_mutex.hpp"

namespace ck::tuning_cache {
namespace {

struct LastRead {
  std::string path;
  std::shared_ptr<const TuningFile> file;
};

LastRead& last_read() {
  // Never destroyed, so that other threads and finalizers can use it during exit.
  static auto& state = *new LastRead;
  return state;
}

std::string_view variable(const char* name) {
  const char* value = secure_getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

std::string path() {
  if (const auto given = variable("CKPLAN_TUNING_CACHE"); !given.empty())
    return given == "off" ? "" : std::string(given);
  if (const auto caches = variable("XDG_CACHE_HOME"); caches.starts_with('/'))
    return std::string(caches) + "/ckplan/tuning.json";
  const auto home = variable("HOME");
  return home.empty() ? "" : std::string(home) + "/.cache/ckplan/tuning.json";
}

std::shared_ptr<const TuningFile> contents() {
  std::string now = path();
  const std::scoped_lock lock(fork_safe_mutex<LastRead>());
  LastRead& last = last_read();
  if (!last.file || last.path != now) {
    last.file = std::make_shared<const TuningFile>(now.empty() ? TuningFile{} : read_tuning_file(now));
    last.path = std::move(now);
  }
  return last.file;
}

SaveOutcome save(const TuningKey& key, const Winner& winner, double time_us) {
  const std::string now = path();
  if (now.empty()) return {};
  SaveOutcome outcome = add_to_tuning_file(now, key, winner, time_us);
  const std::scoped_lock lock(fork_safe_mutex<LastRead>());
  last_read().file.reset();
  return outcome;
}

}  // namespace ck::tuning_cache
