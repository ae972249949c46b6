#include <nlohmann/json.hpp>

#include "cli/commands.hpp"

namespace ckplan::cli {
namespace {

Json used(const Json& slots) {
  Json kept = Json::array();
  for (const Json& slot : slots) {
    if (slot.at("use") != "unused") kept.push_back(slot);
  }
  return kept;
}

void print_plan(const Json& plan) {
  print_fields(plan, {"op", "device", "problem", "kernel", "chosen_by", "settings", "required_tensors",
                      "required_scalars", "workspace_bytes", "alignment", "flops", "bytes"});
  print_section("Launches", plan.at("launches"), {"kernel", "grid", "block_size"});
  print_section("Tensors", used(plan.at("tensors")),
                {"slot", "name", "use", "direction", "dtype", "shape", "strides"});
  print_section("Scalars", used(plan.at("scalars")), {"slot", "name", "kind", "value"});
  print_section("Candidates", plan.at("candidates"), {"kernel", "chosen", "estimated_us", "reason"});
}

}  // namespace

void explain(const Request& request, Format format) {
  const Json plan = Json::parse(make_plan(request).json());
  warn_about(plan.at("tuning_cache"));
  report(plan, format, print_plan);
}

}  // namespace ckplan::cli
