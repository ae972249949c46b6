#pragma once

#include <ckplan/ckplan.h>

#include <memory>
#include <string>
#include <vector>

#include "api/blueprint.hpp"

namespace ck {

struct Trial {
  std::shared_ptr<const Blueprint> blueprint;
  double time_us = 0;
  size_t samples = 0;
  std::string failure;  // empty if it has a time
};

struct Tuning {
  std::vector<Trial> trials;  // the cost model's choice first
  size_t winner = 0;
  SaveOutcome cache;
};

// Times every kernel that takes the problem, with each setting that is open to tuning, and saves the winner.
Tuning tune(const Blueprint& blueprint, const ck_tune_options& options, void* stream);

}  // namespace ck
