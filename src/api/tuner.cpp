#include "api/tuner.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "api/scratch.hpp"
#include "base/message.hpp"
#include "dispatch/dispatcher.hpp"
#include "dispatch/race.hpp"
#include "dispatch/tuning_cache.hpp"
#include "kernels/builtin.hpp"

namespace ck {
namespace {

constexpr double default_seconds = 0.25;
constexpr double most_seconds = 3600;

// Once a setting's value is this much slower than a smaller one, the larger ones are not tried.
constexpr double past_the_best = 1.5;

// The device, with operands that all variants of one problem share.
class Track {
 public:
  Track(const Blueprint& blueprint, void* stream)
      : device_(blueprint.placement.real_device()),
        stream_(stream),
        stopwatch_(device_.make_stopwatch(stream)),
        scratch_(make_scratch(*blueprint.asked, 0, device_, stream)) {}

  double time(const Blueprint& variant) {
    reserve_workspace(variant.schedule->workspace_bytes);
    const Bindings bindings{scratch_.tensors, variant.problem->initial_scalars, workspace_.get()};
    return stopwatch_->microseconds([&] { variant.schedule->run(bindings, device_, stream_); });
  }

 private:
  void reserve_workspace(size_t bytes) {
    if (workspace_ && bytes <= workspace_bytes_) return;
    workspace_.reset();  // first, so that the two needn't fit together
    workspace_ = allocate_on(device_, static_cast<double>(bytes));
    workspace_bytes_ = bytes;
  }

  Device& device_;
  void* stream_;
  std::unique_ptr<Stopwatch> stopwatch_;  // made first, since it refuses a stream that is capturing
  Scratch scratch_;
  DeviceMemory workspace_;
  size_t workspace_bytes_ = 0;
};

class Tuner {
 public:
  Tuner(const Blueprint& blueprint, const ck_tune_options& options, void* stream)
      : blueprint_(blueprint), options_(options), track_(blueprint, stream) {}

  Tuning run() && {
    const auto ranked = Dispatcher(process_registry(), blueprint_.placement.target).rank(*blueprint_.asked);
    for (const Dispatcher::Candidate& candidate : ranked) try_variant({candidate.kernel->identifier(), {}});
    for (const AttributeDef* def : blueprint_.asked->attributes->open_to_tuning()) {
      for (const Dispatcher::Candidate& candidate : ranked) try_values(*def, *candidate.kernel);
    }
    show("timing the fastest in turns");
    Tuning tuning{{}, race_.run_final(options_.seconds > 0 ? options_.seconds : default_seconds), {}};
    for (size_t position = 0; position < variants_.size(); ++position) {
      const Race::Runner& runner = race_.runners()[position];
      tuning.trials.push_back({variants_[position], runner.time_us, runner.laps, runner.failure});
    }
    return tuning;
  }

 private:
  void try_values(const AttributeDef& def, const Kernel& kernel) {
    double best = std::numeric_limits<double>::max();
    for (const int64_t value : def.tuned) {
      const std::optional<double> time = try_variant({kernel.identifier(), {{std::string(def.name), value}}});
      if (!time) continue;
      if (*time / past_the_best > best) return;
      best = std::min(best, *time);
    }
  }

  // Nothing if the op or the kernel refuses it.
  std::optional<double> try_variant(const Winner& choice) {
    const std::shared_ptr<const Blueprint> variant = make_variant(blueprint_, choice);
    if (!variant) return std::nullopt;
    variants_.push_back(variant);
    show(fmt::format("timing candidate {}, {}", variants_.size(), variant->kernel->name()));
    return race_.enter([this, variant] { return track_.time(*variant); });
  }

  void show(const std::string& text) const {
    if (options_.progress != nullptr) options_.progress(options_.context, text.c_str());
  }

  const Blueprint& blueprint_;
  const ck_tune_options& options_;
  Track track_;
  Race race_;
  std::vector<std::shared_ptr<const Blueprint>> variants_;  // by position in the race
};

}  // namespace

Tuning tune(const Blueprint& blueprint, const ck_tune_options& options, void* stream) {
  if (const bool is_sound = options.seconds >= 0 && options.seconds <= most_seconds; !is_sound)
    reject("seconds is {}, but must be from 0 to {}", options.seconds, most_seconds);
  if (blueprint.chosen_by == ChosenBy::forced) {
    reject("attribute 'kernel' forces {}, so tuning has nothing to choose; leave it out",
           blueprint.kernel->name());
  }
  Tuning tuning = Tuner(blueprint, options, stream).run();
  if (options.is_dry_run == 0) {
    const Trial& best = tuning.trials[tuning.winner];
    const Winner winner{best.blueprint->kernel->identifier(), best.blueprint->settings};
    tuning.cache = tuning_cache::save(blueprint.tuning_key(), winner, best.time_us);
  }
  return tuning;
}

}  // namespace ck
