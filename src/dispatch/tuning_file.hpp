// The tuning cache as it is stored. docs/tuning.md gives the format, which every later release must read.
#pragma once

#include <compare>
#include <map>
#include <string>

#include "base/attributes.hpp"

namespace ck {

struct TuningKey {
  std::string problem;  // first, since it is what tells most keys apart
  std::string op;
  std::string device;
  std::strong_ordering operator<=>(const TuningKey&) const = default;
};

struct Winner {
  std::string kernel;  // its identifier
  Settings settings;
};

// Neither function fails for the file's sake. Each says in `warning` what is wrong with it.
struct TuningFile {
  std::map<TuningKey, Winner> winners;
  std::string warning;
};
TuningFile read_tuning_file(const std::string& path);

struct SaveOutcome {
  bool is_saved = false;
  std::string warning;
};
SaveOutcome add_to_tuning_file(const std::string& path, const TuningKey& key, const Winner& winner,
                               double time_us);

}  // namespace ck
