// From the words of a command line to a plan.
#pragma once

#include <ckplan/ckplan.hpp>
#include <string>
#include <vector>

#include "cli/report.hpp"

namespace ckplan::cli {

struct Request {
  std::string op;
  std::string device = "auto";
  std::vector<std::string> settings;  // name=value, for attributes and scalars
};

// The op's entry in ck_ops_json.
Json schema_of(const std::string& op);

// Reads each value as the kind that the op's schema gives for its name.
Plan make_plan(const Request& request);

}  // namespace ckplan::cli
