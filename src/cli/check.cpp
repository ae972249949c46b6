// Runs each kernel of a device on a few problems, against the CPU in fp32 on the same values.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>

#include "cli/check_problems.hpp"
#include "cli/commands.hpp"
#include "cli/host_run.hpp"
#include "cli/progress.hpp"

namespace ckplan::cli {
namespace {

// A kernel rounds twice on the way to an element: the weights in its last sum, and the sum. The first errors
// have random signs, so each of the two costs under one step of the type at the tensor's largest value.
// A sum in fp32 costs half a step per term, on the device and on the CPU, and none here has over 512 terms.
double relative_bound(const std::string& dtype) {
  const std::map<std::string, double> steps{{"fp32", 0x1p-23}, {"fp16", 0x1p-10}, {"bf16", 0x1p-7}};
  return (2 * steps.at(dtype)) + (512 * steps.at("fp32"));
}

// The element that comes closest to its bound, or is furthest beyond it.
struct Worst {
  double share_of_bound = 0;
  std::string description;
};

void compare(const std::string& name, const std::vector<float>& results, const std::vector<float>& expected,
             double relative, Worst& worst) {
  float largest = 0;
  for (const float value : expected)
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  const double bound = relative * largest;
  for (size_t at = 0; at < expected.size(); ++at) {
    if (results[at] == expected[at]) continue;  // infinities too
    const double error = std::abs(results[at] - expected[at]);
    const double share = std::isnan(error) ? HUGE_VAL : error / bound;
    if (share <= worst.share_of_bound) continue;
    worst = {share, fmt::format("element {} of {} is {:.6g}, but must be within {:.3g} of {:.6g}", at, name,
                                results[at], bound, expected[at])};
  }
}

Settings with(Settings settings, const std::string& name, const std::string& value) {
  settings.push_back(name + "=" + value);
  return settings;
}

// A kernel's types begin with that of its inputs, unless it takes several.
std::string input_type_of(const std::string& types) {
  return types.starts_with("fp16") || types.starts_with("fp32") ? types.substr(0, 4) : "bf16";
}

class KernelCheck {
 public:
  KernelCheck(const Json& kernel, std::string device)
      : name_(kernel.at("name")),
        op_(kernel.at("op")),
        dtype_(input_type_of(kernel.at("types"))),
        device_(std::move(device)) {}

  Json run() {
    int problems = 0;
    double share = 0;
    for (const ProblemSizes& sizes : problems_for(op_)) {
      const auto taken = std::ranges::find_if(sizes, [&](const Settings& size) { return takes(size); });
      if (taken == sizes.end()) continue;
      ++problems;
      const Worst worst = try_problem(*taken);
      if (worst.share_of_bound > 1) return failure(*taken, worst.description);
      share = std::max(share, worst.share_of_bound);
    }
    if (problems == 0) return {{"kernel", name_}, {"result", "skipped"}, {"reason", refusal_}};
    return {{"kernel", name_}, {"result", "passed"}, {"problems", problems}, {"share_of_bound", share}};
  }

 private:
  [[nodiscard]] Plan on_device(const Settings& problem) const {
    return make_plan({op_, device_, with(with(problem, "dtype", dtype_), "kernel", name_)});
  }

  static Plan on_cpu(const std::string& op, const Settings& problem) {
    return make_plan({op, "cpu", with(problem, "dtype", "fp32")});
  }

  bool takes(const Settings& problem) try {
    return on_device(problem).handle() != 0;
  } catch (const Error& error) {
    if (error.status() != CK_ERROR_UNSUPPORTED) throw;
    refusal_ = error.what();
    return false;
  }

  [[nodiscard]] HostTensors inputs_for(const Settings& problem) const {
    HostTensors inputs;
    for (const std::string& op : ops_before(op_)) {
      inputs.merge(run_on_host_tensors(make_plan({op, "cpu", with(problem, "dtype", dtype_)}), inputs));
    }
    return inputs;
  }

  [[nodiscard]] Worst try_problem(const Settings& problem) const try {
    HostTensors inputs = inputs_for(problem);
    const HostTensors results = run_on_host_tensors(on_device(problem), inputs);
    Worst worst;
    for (const auto& [name, expected] : run_on_host_tensors(on_cpu(op_, problem), inputs)) {
      compare(name, results.at(name), expected, relative_bound(dtype_), worst);
    }
    return worst;
  } catch (const Error& error) {
    if (error.status() != CK_ERROR_RUNTIME) throw;
    return {HUGE_VAL, error.what()};
  }

  [[nodiscard]] Json failure(const Settings& problem, const std::string& reason) const {
    return {{"kernel", name_},
            {"result", "failed"},
            {"reason", reason},
            {"problem", fmt::format("{} dtype={} {}", op_, dtype_, fmt::join(problem, " "))},
            {"repeat", fmt::format("ckplan check --device {} {}", device_, name_)}};
  }

  std::string name_;
  std::string op_;
  std::string dtype_;
  std::string device_;
  std::string refusal_;
};

// Its entry in ck_devices_json, whichever of its names was given.
Json find_device(const std::string& name) {
  check(ck_synchronize(name.c_str(), nullptr));  // refuses a target, and says why a device is missing
  const Json answer = ask_library(ck_devices_json);
  const std::string full_name = name == "auto" ? answer.at("auto").get<std::string>() : name;
  for (const Json& device : answer.at("devices")) {
    if (device.at("name") == full_name || device.at("backend") == full_name) return device;
  }
  throw std::invalid_argument("write the device '" + name + "' as `ckplan devices` does");
}

// All of the device's back end, or those named.
Json choose_kernels(const Json& device, const std::vector<std::string>& names) {
  Json chosen = Json::array();
  std::vector<std::string> unknown = names;
  for (const Json& kernel : ask_library(ck_kernels_json)) {
    if (kernel.at("backend") != device.at("backend")) continue;
    if (names.empty() || std::erase(unknown, kernel.at("name").get<std::string>()) > 0)
      chosen.push_back(kernel);
  }
  if (unknown.empty()) return chosen;
  throw std::invalid_argument(fmt::format("{} has no kernel '{}'; `ckplan kernels` lists them",
                                          text_of(device.at("name")), unknown.front()));
}

Json check_each(const Json& kernels, const std::string& device) {
  const Progress progress;
  Json results = Json::array();
  for (const Json& kernel : kernels) {
    progress.show(
        fmt::format("kernel {} of {}: {}", results.size() + 1, kernels.size(), text_of(kernel.at("name"))));
    results.push_back(KernelCheck(kernel, device).run());
  }
  return results;
}

void print_results(const Json& answer) {
  Json kernels = answer.at("kernels");
  for (Json& kernel : kernels) {
    if (!kernel.contains("share_of_bound")) continue;
    kernel["error"] = fmt::format("{:.0f}% of the bound", 100 * kernel.at("share_of_bound").get<double>());
  }
  print_table(kernels, {"kernel", "result", "problems", "error", "reason"});
  for (const Json& kernel : kernels) {
    if (kernel.at("result") != "failed") continue;
    fmt::print("\n");
    print_fields(kernel, {"kernel", "problem", "reason", "repeat"});
  }
  fmt::print("\n");
  print_fields(answer, {"device", "architecture", "model", "passed", "failed", "skipped"});
}

}  // namespace

void check_kernels(const std::string& device_name, const std::vector<std::string>& kernels, Format format) {
  const Json device = find_device(device_name);
  const Json results = check_each(choose_kernels(device, kernels), device.at("name"));
  Json answer{{"device", device.at("name")},
              {"architecture", device.at("architecture")},
              {"model", device.at("model")}};
  for (const char* result : {"passed", "failed", "skipped"}) {
    answer[result] =
        std::ranges::count_if(results, [&](const Json& kernel) { return kernel.at("result") == result; });
  }
  answer["kernels"] = results;
  report(answer, format, print_results);
  if (answer.at("failed") != 0)
    throw std::runtime_error(text_of(answer.at("failed")) + " of the kernels failed");
  if (answer.at("passed") == 0) throw std::runtime_error("no kernel ran");
}

}  // namespace ckplan::cli
