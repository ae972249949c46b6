// Made-up operands for any plan, from nothing but its descriptions of its slots.
#pragma once

#include <ckplan/ckplan.hpp>
#include <vector>

namespace ckplan::cli {

// Binds a workspace and every required tensor, with random inputs. The result owns their memory.
[[nodiscard]] std::vector<Buffer> bind_random_operands(Plan& plan);

}  // namespace ckplan::cli
