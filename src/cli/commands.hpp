// The subcommands. Each prints its answer or throws.
#pragma once

#include <string>
#include <vector>

#include "cli/report.hpp"
#include "cli/request.hpp"

namespace ckplan::cli {

void list_devices(Format format);

// An empty `op` stands for all of them.
void list_ops(const std::string& op, Format format);
void list_kernels(const std::string& op, Format format);

void explain(const Request& request, Format format);
void bench(const Request& request, double seconds, Format format);

// Throws after printing if the winner should have been saved, and wasn't.
void tune(const Request& request, double seconds, bool is_dry_run, Format format);

// No `kernels` stand for all of the device's. Throws after printing unless those that ran are right.
void check_kernels(const std::string& device, const std::vector<std::string>& kernels, Format format);

}  // namespace ckplan::cli
