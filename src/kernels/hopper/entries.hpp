// The compiled Hopper kernels, as the CUDA module lists them.
#pragma once

#include <vector>

#include "backends/entry.hpp"
#include "base/data_type.hpp"

namespace ck::hopper {

// So that no compilation takes long, the tables are compiled in parts, for one type at a time.
inline constexpr int table_parts = 2;

template <DataType Type, int Part>
void add_forward_entries(std::vector<Entry>& entries);
template <DataType Type, int Part>
void add_backward_entries(std::vector<Entry>& entries);
template <DataType Type, int Part>
void add_gemm_entries(std::vector<Entry>& entries);

void add_row_entries(std::vector<Entry>& entries);
void add_ticket_entries(std::vector<Entry>& entries);
void add_repack_entries(std::vector<Entry>& entries);
void add_score_layout_entries(std::vector<Entry>& entries);

}  // namespace ck::hopper
