#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "cli/commands.hpp"
#include "cli/progress.hpp"

namespace ckplan::cli {
namespace {

Json measure(Plan& plan, double seconds, bool is_dry_run) {
  Progress progress;
  const auto show = [](void* line, const char* text) { static_cast<const Progress*>(line)->show(text); };
  const ck_tune_options options{sizeof options, seconds, is_dry_run ? 1 : 0, show, &progress};
  return Json::parse(plan.tune(&options));
}

double time_of(const Json& candidate) {
  return candidate.value("time_us", std::numeric_limits<double>::max());
}

void print_tuning(const Json& tuning) {
  const Json& untuned = tuning.at("cost_model");
  const Json& cache = tuning.at("cache");
  Json fields = tuning;
  fields["time"] = fmt::format("{:.1f} us", time_of(tuning));
  fields["cost_model"] =
      text_of(untuned.at("kernel")) +
      (untuned.contains("failure") ? ", which failed"
                                   : fmt::format(", {:.1f} us ({:.2f} times as long)", time_of(untuned),
                                                 time_of(untuned) / time_of(tuning)));
  fields["saved_in"] = cache.at("saved").get<bool>() ? cache.at("path") : Json();
  print_fields(fields, {"op", "device", "problem", "kernel", "settings", "time", "cost_model", "saved_in"});

  Json::array_t candidates = tuning.at("candidates");
  std::ranges::sort(candidates, {}, time_of);
  print_section("Candidates", candidates,
                {"kernel", "settings", "chosen", "time_us", "samples", "estimated_us", "failure"});
}

}  // namespace

void tune(const Request& request, double seconds, bool is_dry_run, Format format) {
  Plan plan = make_plan(request);
  const Json tuning = measure(plan, seconds, is_dry_run);
  report(tuning, format, print_tuning);
  const Json& cache = tuning.at("cache");
  if (!is_dry_run && !cache.at("saved").get<bool>()) {
    throw std::runtime_error(cache.value("warning",
                                         "there is no tuning cache to save the result in; set "
                                         "CKPLAN_TUNING_CACHE to a path, or pass --dry-run"));
  }
  warn_about(cache);
}

}  // namespace ckplan::cli
