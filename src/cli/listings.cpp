// The subcommands that list what the library has: devices, ops and kernels.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/commands.hpp"

namespace ckplan::cli {
namespace {

void print_devices(const Json& answer) {
  Json devices = answer.at("devices");
  for (Json& device : devices) {
    device["memory"] = fmt::format("{:.1f} GiB", device.at("memory_bytes").get<double>() / (1 << 30));
  }
  print_fields(answer, {"auto"});
  print_section("Devices", devices, {"name", "architecture", "compute_units", "memory", "model"});
  print_section("Unavailable", answer.at("unavailable"), {"backend", "reason"});
  print_section("Targets, which only plan", answer.at("targets"), {"name", "compute_units"});
}

std::string default_of(const Json& attribute) {
  if (attribute.at("required").get<bool>()) return "required";
  return text_of(attribute.at(attribute.contains("default") ? "default" : "derived"));
}

std::string values_of(const Json& attribute) {
  if (!attribute.contains("min")) return text_of(attribute.value("words", Json()));
  return text_of(attribute.at("min")) + " to " + text_of(attribute.at("max"));
}

// Every tensor has a strides attribute, and one row stands for them all.
Json attribute_rows(const Json& attributes) {
  Json rows = Json::array();
  for (const Json& attribute : attributes) {
    const std::string name = attribute.at("name");
    const Json row{{"name", name.ends_with(".strides") ? "<tensor>.strides" : name},
                   {"kind", attribute.at("kind")},
                   {"default", default_of(attribute)},
                   {"values", values_of(attribute)},
                   {"help", attribute.at("help")}};
    if (rows.empty() || rows.back() != row) rows.push_back(row);
  }
  return rows;
}

void print_op(const Json& op) {
  fmt::print("{}: {}\n", text_of(op.at("name")), text_of(op.at("help")));
  print_section("Attributes", attribute_rows(op.at("attributes")),
                {"name", "kind", "default", "values", "help"});
  print_section("Tensors", op.at("tensors"), {"slot", "name", "help"});
  print_section("Scalars", op.at("scalars"), {"slot", "name", "kind", "help"});
}

void print_ops(const Json& ops) { print_table(ops, {"name", "help"}); }

void print_kernels(const Json& kernels) {
  print_table(kernels,
              {"name", "op", "backend", "architecture", "types", "tile_shape", "stages", "priority"});
}

}  // namespace

void list_devices(Format format) { report(ask_library(ck_devices_json), format, print_devices); }

void list_ops(const std::string& op, Format format) {
  if (op.empty()) {
    report(ask_library(ck_ops_json), format, print_ops);
  } else {
    report(schema_of(op), format, print_op);
  }
}

void list_kernels(const std::string& op, Format format) {
  if (!op.empty()) schema_of(op);  // refuses an unknown op
  Json kernels = Json::array();
  for (const Json& kernel : ask_library(ck_kernels_json)) {
    if (op.empty() || kernel.at("op") == op) kernels.push_back(kernel);
  }
  report(kernels, format, print_kernels);
}

}  // namespace ckplan::cli
