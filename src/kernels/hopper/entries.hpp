// The compiled Hopper kernels, as the CUDA module lists them.
#pragma once

#include <vector>

#include "backends/entry.hpp"

namespace ck::hopper {

void add_forward_entries(std::vector<Entry>& entries);
void add_backward_entries(std::vector<Entry>& entries);
void add_feature_entries(std::vector<Entry>& entries);
void add_support_entries(std::vector<Entry>& entries);

}  // namespace ck::hopper
