#pragma once

#include <optional>
#include <vector>

#include "base/workspace.hpp"
#include "kernels/hopper/gemm_arguments.hpp"
#include "kernels/hopper/gemm_instances.hpp"
#include "kernels/hopper/gpu_queue.hpp"
#include "kernels/hopper/repack.hpp"
#include "ops/gemm/problem.hpp"

namespace ck::hopper {

// Of M or N.
inline constexpr int panel_span = 64;

struct BoxSize {
  int lines = 0;
  int length = 0;
};

// A, B or E as the copy engine sees it: batches of lines, which are the rows or the columns.
struct MatrixLines {
  // The lines that it can take as they are, if there are any. Else those that are quickest to pack.
  static MatrixLines of(const gemm::Problem& problem, int slot);

  [[nodiscard]] int64_t elements() const { return batches * lines * length; }
  [[nodiscard]] bool needs_packing() const { return !is_mappable && elements() > 0; }

  // Whether every other line starts in the middle of the 32 bytes that memory moves at a time.
  [[nodiscard]] bool splits_sectors() const { return is_mappable && lines > 1 && line_stride % 16 != 0; }

  [[nodiscard]] bool splits_cache_lines() const {
    return is_mappable && lines > 1 && length > step_depth && line_stride % step_depth != 0;
  }

  [[nodiscard]] bool is_packed(bool aligns_lines) const {
    return needs_packing() || (aligns_lines && is_much_read && splits_cache_lines());
  }

  bool is_much_read = false;  // so that a launch to align it may pay
  bool are_columns = false;
  bool is_mappable = false;
  int64_t batches = 1;  // 1 for a matrix that all products share
  int64_t lines = 0;
  int64_t length = 0;
  int64_t batch_stride = 0;
  int64_t line_stride = 0;
  int64_t element_stride = 0;

  // For boxes of so many lines, and so many elements of each. Without elements nothing is loaded or stored,
  // and the map is blank.
  [[nodiscard]] tile::TensorMap map(void* data, DataType dtype, BoxSize box, const GpuQueue& queue) const;
};

// A or B as the kernels reach it: in place where the copy engine can take its strides, and through a packed
// copy in the workspace where it can't, or where the plan `aligns_lines` to those of the cache. `span` is how
// much of M, or of N, a tile has.
class GemmOperand {
 public:
  GemmOperand(const gemm::Problem& problem, int slot, int span, bool aligns_lines,
              WorkspaceLayout& workspace);

  void describe(MapTraits& traits) const;

  // Whether each step through K takes the next whole line of the cache from each of its own lines.
  [[nodiscard]] bool steps_by_cache_lines() const {
    return !sums_across_lines_ && (packed_ || given_.line_stride % step_depth == 0);
  }

  [[nodiscard]] bool steps_share_cache_lines() const {
    return !sums_across_lines_ && given_.length > step_depth && !steps_by_cache_lines();
  }

  // Whether neighbouring tiles do.
  [[nodiscard]] bool tiles_share_cache_lines() const {
    return sums_across_lines_ && !packed_ && given_.splits_cache_lines();
  }

  // Adds the launch that makes the packed copy, if there is one.
  void report(std::vector<Launch>& launches) const;

  // Makes that copy, and gives the map.
  [[nodiscard]] tile::TensorMap prepare(const Bindings& bindings, const GpuQueue& queue) const;

  // Of one matrix in place: all, if it is small and has no gaps, else the start of K in `span` of M or N.
  [[nodiscard]] EarlyFetch early_fetch(const Bindings& bindings, int span) const;

 private:
  [[nodiscard]] BoxSize box() const {
    return sums_across_lines_ ? BoxSize{step_depth, box_span_} : BoxSize{box_span_, step_depth};
  }
  [[nodiscard]] MatrixLines packed_lines() const;
  [[nodiscard]] Repack repack(void* given, void* packed) const;

  int slot_;
  DataType dtype_;
  int alignment_;
  MatrixLines given_;
  bool sums_across_lines_;
  int box_span_;
  std::optional<WorkspaceLayout::Part<uint16_t>> packed_;
};

}  // namespace ck::hopper
