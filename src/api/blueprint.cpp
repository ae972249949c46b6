#include "api/blueprint.hpp"

#include <utility>

#include "base/message.hpp"
#include "dispatch/dispatcher.hpp"
#include "dispatch/problem_key.hpp"
#include "dispatch/tuning_cache.hpp"
#include "kernels/builtin.hpp"
#include "ops/catalog.hpp"

namespace ck {
namespace {

Dispatcher dispatcher_for(const Blueprint& blueprint) {
  return {process_registry(), blueprint.placement.target};
}

std::shared_ptr<Blueprint> draft(const Placement& placement, const std::shared_ptr<const Problem>& asked) {
  return std::make_shared<Blueprint>(Blueprint{.placement = placement, .asked = asked, .problem = asked});
}

// Takes on the winner's settings, or changes nothing and says why the winner can't run.
Refusal adopt(Blueprint& blueprint, const Winner& winner) try {
  std::shared_ptr<const Problem> problem = blueprint.asked;
  if (!winner.settings.empty())
    problem = plan_problem(find_op(problem->op), problem->attributes->with(winner.settings));
  if (Refusal refusal = dispatcher_for(blueprint).objection(*problem, winner.kernel)) return refusal;
  blueprint.settings = winner.settings;
  blueprint.problem = std::move(problem);
  blueprint.chosen_by = ChosenBy::tuned;
  return std::nullopt;
} catch (const Error& error) {
  return error.what();
}

// The tuned kernel, whose settings the blueprint now has; empty if there is none that can run.
std::string consult_cache(Blueprint& blueprint) {
  const std::shared_ptr<const TuningFile> file = tuning_cache::contents();
  blueprint.cache_warning = file->warning;
  if (file->winners.empty()) return {};
  const auto entry = file->winners.find(blueprint.tuning_key());
  if (entry == file->winners.end()) return {};
  const Winner& winner = entry->second;
  const Refusal refusal = adopt(blueprint, winner);
  if (!refusal) return winner.kernel;
  blueprint.cache_warning =
      fmt::format("the tuning cache {} has {} for this problem, which is passed over: {}",
                  tuning_cache::path(), quote(winner.kernel), *refusal);
  return {};
}

void finish(Blueprint& blueprint, Preference preference) {
  blueprint.kernel = dispatcher_for(blueprint).require_kernel(*blueprint.problem, preference);
  blueprint.schedule = blueprint.kernel->schedule(*blueprint.problem, blueprint.placement.target);
}

}  // namespace

TuningKey Blueprint::tuning_key() const {
  const Target& target = placement.target;
  return {.problem = problem_key(*asked),
          .op = std::string(asked->op),
          .device = fmt::format("{} ({}, {} compute units)", placement.real_device().model(),
                                target.architecture, target.compute_units)};
}

std::shared_ptr<const Blueprint> make_blueprint(std::string_view op_name, std::string_view device,
                                                std::span<const ck_attribute> given) {
  const Op& op = find_op(op_name);
  const std::shared_ptr<const Problem> asked = plan_problem(op, Attributes(op.name, op.attributes, given));
  const std::shared_ptr<Blueprint> blueprint = draft(find_placement(device), asked);
  const std::string_view forced = asked->attributes->word("kernel");
  if (!forced.empty()) blueprint->chosen_by = ChosenBy::forced;
  const bool may_be_tuned = forced.empty() && !blueprint->placement.target.only_plans;
  finish(*blueprint, {.forced = forced, .tuned = may_be_tuned ? consult_cache(*blueprint) : ""});
  return blueprint;
}

std::shared_ptr<const Blueprint> make_variant(const Blueprint& original, const Winner& choice) {
  const std::shared_ptr<Blueprint> blueprint = draft(original.placement, original.asked);
  if (adopt(*blueprint, choice)) return nullptr;
  finish(*blueprint, {.tuned = choice.kernel});
  return blueprint;
}

}  // namespace ck
