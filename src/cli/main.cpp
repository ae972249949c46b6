// The ckplan command. It reaches the library through the C ABI alone.
#include <CLI/CLI.hpp>
#include <exception>
#include <iostream>
#include <string>

#include "cli/commands.hpp"

namespace ckplan::cli {
namespace {

constexpr int exit_refused = 1;
constexpr int exit_bad_usage = 2;

void add_request_options(CLI::App* command, Request& request) {
  command->add_option("op", request.op, "The op; `ckplan ops` lists them")->required();
  command->add_option("settings", request.settings, "Attributes and scalars; `ckplan ops OP` lists them")
      ->type_name("NAME=VALUE");
  command->add_option("-d,--device", request.device, "A device or target; `ckplan devices` lists them")
      ->capture_default_str();
  command->footer("Example:\n  ckplan " + command->get_name() +
                  " fmha_fwd dtype=bf16 batch=1 nhead_q=8 seqlen_q=1024 seqlen_k=1024 hdim_q=64");
}

void add_seconds_option(CLI::App* command, double& seconds, const char* help) {
  command->add_option("-s,--seconds", seconds, help)->check(CLI::Range(0.001, 3600.0))->capture_default_str();
}

int run(int argc, char** argv) {
  Format format = Format::tables;
  Request request;
  double seconds = 1;
  double final_seconds = 0.25;
  bool is_dry_run = false;
  std::vector<std::string> kernels;

  CLI::App app("Plans and runs the kernels that train transformers.", "ckplan");
  app.set_version_flag("--version", std::string("ckplan ") + ck_version());
  app.require_subcommand(0, 1);
  const auto add_command = [&](const char* name, const char* help, auto action) {
    CLI::App* command = app.add_subcommand(name, help)->callback(action);
    command->add_flag_callback("--json", [&] { format = Format::json; }, "Print JSON instead of tables");
    return command;
  };

  add_command("devices", "List the devices here, and the targets that can be planned for",
              [&] { list_devices(format); });
  add_command("ops", "List the ops, or one op's attributes and slots", [&] {
    list_ops(request.op, format);
  })->add_option("op", request.op, "The op to show in full");
  add_command("kernels", "List the kernels", [&] {
    list_kernels(request.op, format);
  })->add_option("op", request.op, "List only this op's kernels");

  CLI::App* explain_command = add_command("explain", "Show a plan, its slots, and why its kernel was chosen",
                                          [&] { explain(request, format); });
  add_request_options(explain_command, request);

  CLI::App* bench_command =
      add_command("bench", "Time an op on random data", [&] { bench(request, seconds, format); });
  add_request_options(bench_command, request);
  add_seconds_option(bench_command, seconds, "How long to measure");

  CLI::App* tune_command =
      add_command("tune", "Time every kernel that takes a problem, and remember the fastest",
                  [&] { tune(request, final_seconds, is_dry_run, format); });
  add_request_options(tune_command, request);
  add_seconds_option(tune_command, final_seconds, "How long the fastest kernels take turns");
  tune_command->add_flag("-n,--dry-run", is_dry_run, "Measure, but leave the tuning cache as it is");

  CLI::App* check_command = add_command("check", "Check a device's kernels against the CPU",
                                        [&] { check_kernels(request.device, kernels, format); });
  check_command->add_option("kernels", kernels, "Check only these; `ckplan kernels` lists them");
  check_command->add_option("-d,--device", request.device, "A device; `ckplan devices` lists them")
      ->capture_default_str();

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : exit_bad_usage;
  }
  if (!app.get_subcommands().empty()) return 0;
  std::cerr << app.help();
  return exit_bad_usage;
}

}  // namespace
}  // namespace ckplan::cli

int main(int argc, char** argv) {
  try {
    return ckplan::cli::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "ckplan: " << error.what() << '\n';
    return ckplan::cli::exit_refused;
  }
}
