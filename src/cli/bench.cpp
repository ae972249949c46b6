// Wall-clock time per execution, over batches of executions that each end in a wait for the device.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "cli/commands.hpp"
#include "cli/progress.hpp"

namespace ckplan::cli {
namespace {

constexpr size_t fewest_batches = 3;
constexpr size_t usual_batches = 20;

double time_batch(const Plan& plan, int64_t calls) {
  const char* device = plan.info().device;
  const auto start = std::chrono::steady_clock::now();
  for (int64_t call = 0; call < calls; ++call) plan.execute();
  check(ck_synchronize(device, nullptr));
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// Doubles the batch until it lasts long enough, and returns its calls.
int64_t warm_up(const Plan& plan, double batch_seconds) {
  time_batch(plan, 1);  // the first call loads code and starts threads
  int64_t calls = 1;
  while (time_batch(plan, calls) < batch_seconds) calls *= 2;
  return calls;
}

Json measure(Plan& plan, double seconds) {
  const Progress progress;
  progress.show("making the operands");
  const std::shared_ptr<void> operands = plan.bind_scratch();
  progress.show("warming up");
  const int64_t calls = warm_up(plan, seconds / usual_batches);

  std::vector<double> microseconds;
  double elapsed = 0;
  while (microseconds.size() < fewest_batches || elapsed < seconds) {
    progress.show(fmt::format("batch {}, {:.1f} s of {} s", microseconds.size() + 1, elapsed, seconds));
    const double batch_seconds = time_batch(plan, calls);
    elapsed += batch_seconds;
    microseconds.push_back(1e6 * batch_seconds / static_cast<double>(calls));
  }

  std::ranges::sort(microseconds);
  const double median = microseconds[microseconds.size() / 2];
  const ck_plan_info info = plan.info();
  return {{"op", info.op},
          {"device", info.device},
          {"kernel", info.kernel},
          {"median_us", median},
          {"min_us", microseconds.front()},
          {"max_us", microseconds.back()},
          {"batches", microseconds.size()},
          {"calls_per_batch", calls},
          {"tflop_per_s", info.flops / median / 1e6},
          {"gb_per_s", info.bytes / median / 1e3}};
}

void print_timing(const Json& timing) {
  const auto number = [&](const char* key) { return timing.at(key).get<double>(); };
  Json fields = timing;
  fields["time"] =
      fmt::format("{:.1f} us (median of {} batches of {}; from {:.1f} to {:.1f})", number("median_us"),
                  number("batches"), number("calls_per_batch"), number("min_us"), number("max_us"));
  fields["compute"] = fmt::format("{:.4g} TFLOP/s", number("tflop_per_s"));
  fields["memory"] = fmt::format("{:.4g} GB/s", number("gb_per_s"));
  print_fields(fields, {"op", "device", "kernel", "time", "compute", "memory"});
}

}  // namespace

void bench(const Request& request, double seconds, Format format) {
  Plan plan = make_plan(request);
  const Json described = Json::parse(plan.json());
  warn_about(described.at("tuning_cache"));
  // Such a plan's count of operations is only a bound, so its rate would flatter.
  for (const Json& tensor : described.at("tensors")) {
    if (tensor.at("name") == "SEQSTART_Q" && tensor.at("use") != "unused")
      throw std::invalid_argument(
          "bench can't make up SEQSTART_Q, whose values decide how much work there is");
  }
  report(measure(plan, seconds), format, print_timing);
}

}  // namespace ckplan::cli
