// Checks every kernel of one device against the plain formula, through the public ABI alone.
#include <hwy/targets.h>

#include <algorithm>
#include <catch2/catch_session.hpp>
#include <iostream>
#include <limits>
#include <nlohmann/json.hpp>

#include "conformance/suite.hpp"

namespace {

constexpr int exit_skipped = 77;

ck::test::Suite* current_suite = nullptr;

std::map<std::string, std::set<std::string>> kernels_for(const std::string& device,
                                                         const std::string& name_part) {
  const char* text = nullptr;
  ckplan::check(ck_kernels_json(&text));
  std::map<std::string, std::set<std::string>> kernels;
  for (const auto& kernel : nlohmann::json::parse(text)) {
    if (device.starts_with(kernel.at("backend").get<std::string>())) {
      std::set<std::string>& of_op = kernels[kernel.at("op")];
      const auto name = kernel.at("name").get<std::string>();
      if (name.find(name_part) != std::string::npos) of_op.insert(name);
    }
  }
  if (std::ranges::all_of(kernels, [](const auto& of_op) { return of_op.second.empty(); }))
    throw std::invalid_argument("no kernel of " + device + " has '" + name_part + "' in its name");
  return kernels;
}

// Highway's better targets have the lower bits.
void use_nothing_better_than(const std::string& instructions) {
  const std::map<std::string, int64_t> targets{{"avx2", HWY_AVX2}, {"sse4", HWY_SSE4}, {"plain", HWY_EMU128}};
  if (!targets.contains(instructions)) throw std::invalid_argument("--instructions is avx2, sse4 or plain");
  hwy::DisableTargets(targets.at(instructions) - 1);
}

}  // namespace

ck::test::Suite& ck::test::suite() { return *current_suite; }

int main(int argc, char** argv) try {
  using Catch::Clara::Opt;
  std::string device = "cpu";
  std::string only;
  std::string name_part;
  std::string instructions;
  int seed = 1;
  double work_limit = std::numeric_limits<double>::max();
  bool requires_device = false;
  bool is_once = false;
  Catch::Session session;
  session.cli(
      session.cli() | Opt(device, "name")["--device"]("cpu (the default), cuda:N or hip:N") |
      Opt(requires_device)["--require-device"]("fail, rather than skip, if the device is missing") |
      Opt(only, "text")["--only"]("run only the cases whose description holds this text") |
      Opt(name_part, "text")["--kernels"]("force only the kernels whose name holds this text") |
      Opt(is_once)["--once"]("force each kernel on one case only, for a slow sanitizer") |
      Opt(instructions,
          "avx2|sse4|plain")["--instructions"]("run the CPU's kernels as on an older processor") |
      Opt(seed, "number")["--seed"]("draw other data and other random problems") |
      Opt(work_limit, "multiplications")["--work-limit"]("scale larger cases down, for a slow device"));
  if (const int status = session.applyCommandLine(argc, argv); status != 0) return status;
  if (!instructions.empty()) use_nothing_better_than(instructions);

  const ck_status status = ck_synchronize(device.c_str(), nullptr);
  if (status == CK_ERROR_NO_DEVICE && !requires_device) {
    std::cout << "skipped: " << ck_last_error() << '\n';
    return exit_skipped;
  }
  ckplan::check(status);

  using ck::test::DevicePool;
  ck::test::Suite suite{device,
                        only,
                        is_once,
                        seed,
                        work_limit,
                        kernels_for(device, name_part),
                        {},
                        DevicePool(device),
                        DevicePool(device)};
  current_suite = &suite;
  const int result = session.run();
  current_suite = nullptr;
  return result == exit_skipped ? 1 : result;  // Catch2 may return the number of failures
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
