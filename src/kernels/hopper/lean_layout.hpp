// How a lean kernel cuts up a problem, and deals out its shared memory.
#pragma once

#include <algorithm>

#include "kernels/hopper/lean_arguments.hpp"
#include "kernels/hopper/lean_key_pitch.hpp"
#include "kernels/portable/fmha_covered_queries.hpp"
#include "kernels/portable/fmha_tiling.hpp"
#include "ops/fmha/problem.hpp"

namespace ck::hopper::lean {

struct Cut {
  int rows = patch_rows;  // of a tile
  int keys = patch_columns;
  int warps = 1;
  // The rest is for forward. Keys are shared out among a block's warps, and among blocks: either those
  // of a cluster, or `shares` whose results a later launch merges.
  int key_warps = 1;
  int cluster = 1;
  int shares = 1;
  int stages = 1;
  bool reads_once = false;
  KeyPitches pitches{};

  [[nodiscard]] constexpr bool merges() const { return key_warps * cluster * shares > 1; }
};

class PanelLayout : public portable::SharedLayout {
 protected:
  // A panel may have to hold wider rows later.
  constexpr Panel reserve_panel(int rows, int columns, int later_columns = 0) {
    const int pitch = pitch_for(std::max(columns, later_columns));
    return {reserve(rows * pitch), pitch, columns};
  }
};

struct ForwardLayout : PanelLayout {
  constexpr ForwardLayout(const fmha::Shape& shape, const Cut& cut)
      : q(reserve_panel(cut.rows, shape.hdim_q, shape.hdim_v)),
        o{q.offset, q.pitch, shape.hdim_v},
        k(reserve_keys(cut.keys, cut.pitches.k, shape.hdim_q)),
        v(reserve_keys(cut.keys, cut.pitches.v, shape.hdim_v)),
        stage_bytes(bytes() - k.offset + (2 * value_run)),
        pieces_per_row(ceil_div(shape.hdim_v, chunk_elements)),
        pieces_per_block(ceil_div(cut.rows * pieces_per_row, cut.cluster)),
        result_pitch(static_cast<int>(sizeof(portable::KeySplit::Header) +
                                      (sizeof(float) * pieces_per_row * chunk_elements))) {
    reserve((2 * value_run) + ((cut.stages - 1) * stage_bytes));
    // The warps' results lie over the panels. Other blocks may send theirs while those are in use.
    if (cut.merges()) reserve(std::max((cut.key_warps * cut.rows * result_pitch) - bytes(), 0));
    inbox = reserve(cut.cluster > 1 ? cut.cluster * pieces_per_block * piece_bytes : 0);
    inbox_barrier = reserve(sizeof(uint64_t));
  }

  Panel q, o, k, v;
  int stage_bytes;  // with room for what a run of values reads past the end
  int pieces_per_row;
  int pieces_per_block;
  int result_pitch;
  int inbox = 0;
  int inbox_barrier = 0;

 private:
  // The rows start anywhere in the first line.
  constexpr Panel reserve_keys(int rows, int pitch, int columns) {
    return {reserve(round_up(rows * pitch, line_bytes) + line_bytes), pitch, columns};
  }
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

// The clusters for one head of keys of one sequence.
inline int64_t forward_jobs(const fmha::Problem& problem, const Cut& cut) {
  return ceil_div(portable::covered_queries(problem) * problem.shape.group_size(), cut.rows) * cut.shares;
}

inline BackwardLayout backward_layout(const fmha::Problem& problem, const Cut& cut) {
  return {problem.shape, cut, may_take_turns(problem, stacked_rows(problem.shape), cut.rows)};
}

}  // namespace ck::hopper::lean
