// How a lean kernel cuts up a problem, and deals out its shared memory.
#pragma once

#include <algorithm>

#include "kernels/hopper/lean_arguments.hpp"
#include "kernels/portable/fmha_covered_queries.hpp"
#include "kernels/portable/fmha_tiling.hpp"
#include "ops/fmha/problem.hpp"

namespace ck::hopper::lean {

struct Cut {
  int rows = patch_rows;  // of a tile
  int keys = patch_columns;
  int warps = 1;
  int shares = 1;  // of the keys; forward only
};

class PanelLayout : public portable::SharedLayout {
 protected:
  // A panel may have to hold wider rows later.
  constexpr Panel reserve_panel(int rows, int columns, int later_columns = 0) {
    const int pitch = (2 * round_up(std::max(columns, later_columns), tile::fragment_size)) + chunk_bytes;
    return {reserve(rows * pitch), pitch, columns};
  }
};

struct ForwardLayout : PanelLayout {
  constexpr ForwardLayout(const fmha::Shape& shape, const Cut& cut)
      : q(reserve_panel(cut.rows, shape.hdim_q, shape.hdim_v)),
        o{q.offset, q.pitch, shape.hdim_v},
        k(reserve_panel(cut.keys, shape.hdim_q)),
        v(reserve_panel(cut.keys, shape.hdim_v)) {
    reserve(2 * value_run);
  }

  Panel q, o, k, v;
};

struct BackwardLayout : PanelLayout {
  constexpr BackwardLayout(const fmha::Shape& shape, const Cut& cut, bool has_key_sums)
      : q(reserve_panel(cut.rows, shape.hdim_q)),
        k(reserve_panel(cut.keys, shape.hdim_q)),
        v(reserve_panel(cut.keys, shape.hdim_v)),
        d_o(reserve_panel(cut.rows, shape.hdim_v)),
        o(reserve_panel(cut.rows, shape.hdim_v, shape.hdim_q)),
        dq{o.offset, o.pitch, shape.hdim_q},
        p(reserve_panel(cut.rows, cut.keys)),
        ds(reserve_panel(cut.rows, cut.keys)),
        notes(reserve(cut.rows * static_cast<int>(sizeof(RowNotes)))),
        dk_sums(reserve_sums(has_key_sums ? cut.keys : 0, shape.hdim_q)),
        dv_sums(reserve_sums(has_key_sums ? cut.keys : 0, shape.hdim_v)) {}

  Panel q, k, v, d_o, o, dq, p, ds;
  int notes;
  int dk_sums;
  int dv_sums;

 private:
  constexpr int reserve_sums(int rows, int channels) {
    return reserve(rows * key_sums_pitch(channels) * static_cast<int>(sizeof(float)));
  }
};

// A packed sequence may be longer than declared.
inline bool may_take_turns(const fmha::Problem& problem, int64_t declared, int tile_length) {
  return problem.is_packed() || declared > tile_length;
}

inline int64_t stacked_rows(const fmha::Shape& shape) { return int64_t{shape.seqlen_q} * shape.group_size(); }

// The blocks for one head of keys of one sequence.
inline int64_t forward_jobs(const fmha::Problem& problem, const Cut& cut) {
  return ceil_div(portable::covered_queries(problem) * problem.shape.group_size(), cut.rows) * cut.shares;
}

inline BackwardLayout backward_layout(const fmha::Problem& problem, const Cut& cut) {
  return {problem.shape, cut, may_take_turns(problem, stacked_rows(problem.shape), cut.rows)};
}

}  // namespace ck::hopper::lean
