// The process's view of the user's tuning file. Thread-safe.
#pragma once

#include <memory>
#include <string>

#include "dispatch/tuning_file.hpp"

namespace ck::tuning_cache {

// From the environment. Empty where there is to be no cache.
std::string path();

// The file is read once, and again after `save` or a change of path, so that planning makes no system call.
std::shared_ptr<const TuningFile> contents();

SaveOutcome save(const TuningKey& key, const Winner& winner, double time_us);

}  // namespace ck::tuning_cache
