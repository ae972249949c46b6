// Tensors in the workspace that have a row for each query of each head.
#pragma once

#include "base/workspace.hpp"
#include "ops/fmha/problem.hpp"

namespace ck::fmha {

// Of all heads and sequences, gaps included.
int64_t all_query_rows(const Problem& problem);

// `floats` in each row, and head by head, so that the rows of a tile lie together.
WorkspaceLayout::Part<float> reserve_rows(const Problem& problem, int floats, WorkspaceLayout& workspace);
HeadTensor rows_at(const Problem& problem, float* data, int floats);
RowStatistic statistic_at(const Problem& problem, float* data);

}  // namespace ck::fmha
