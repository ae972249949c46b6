// The compiled Hopper kernels, as the CUDA module lists them.
#pragma once

#include <vector>

#include "backends/entry.hpp"

namespace ck::hopper {

void add_fp16_forward_entries(std::vector<Entry>& entries);
void add_bf16_forward_entries(std::vector<Entry>& entries);
void add_fp16_backward_entries(std::vector<Entry>& entries);
void add_bf16_backward_entries(std::vector<Entry>& entries);
void add_row_entries(std::vector<Entry>& entries);
void add_ticket_entries(std::vector<Entry>& entries);
void add_repack_entries(std::vector<Entry>& entries);
void add_score_layout_entries(std::vector<Entry>& entries);
void add_fp16_gemm_entries(std::vector<Entry>& entries);
void add_bf16_gemm_entries(std::vector<Entry>& entries);
void add_list_entries(std::vector<Entry>& entries);

}  // namespace ck::hopper
