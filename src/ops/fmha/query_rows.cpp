#include "ops/fmha/query_rows.hpp"

namespace ck::fmha {

int64_t all_query_rows(const Problem& problem) { return problem.tensors[CK_FMHA_LSE].desc.element_count(); }

WorkspaceLayout::Part<float> reserve_rows(const Problem& problem, int floats, WorkspaceLayout& workspace) {
  return workspace.reserve<float>(all_query_rows(problem) * floats);
}

HeadTensor rows_at(const Problem& problem, float* data, int floats) {
  const int64_t per_head = (problem.is_packed() ? problem.total_q : problem.shape.seqlen_q) * floats;
  return {.data = data,
          .batch_stride = problem.is_packed() ? 0 : per_head * problem.shape.heads_q,
          .position_stride = floats,
          .head_stride = per_head,
          .channel_stride = 1};
}

RowStatistic statistic_at(const Problem& problem, float* data) {
  const HeadTensor rows = rows_at(problem, data, 1);
  return {data, rows.batch_stride, rows.head_stride, rows.position_stride};
}

}  // namespace ck::fmha
