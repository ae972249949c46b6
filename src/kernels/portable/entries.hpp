// The compiled portable kernels, as a GPU module lists them.
#pragma once

#include <vector>

#include "backends/entry.hpp"

namespace ck::portable {

void add_forward_entries(std::vector<Entry>& entries);
void add_backward_entries(std::vector<Entry>& entries);
void add_row_stage_entries(std::vector<Entry>& entries);
void add_side_entries(std::vector<Entry>& entries);

}  // namespace ck::portable
