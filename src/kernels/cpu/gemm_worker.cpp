#include "kernels/cpu/gemm_worker.hpp"

#include <algorithm>

#include "kernels/cpu/gemm_epilogue.hpp"
#include "kernels/cpu/transpose.hpp"

namespace ck::cpu {
namespace {

constexpr int most_strip_rows = 24 * register_rows;
constexpr int most_step_depth = 256;
constexpr int most_panel_columns = 64;

// An empty range has one empty part.
template <class Visit>
void for_each_part(Range whole, int length, Visit visit) {
  int begin = whole.begin;
  do {
    visit(Range{begin, whole.clamp(begin + length)});
    begin += length;
  } while (begin < whole.end);
}

}  // namespace

GemmWorker::GemmWorker(const GemmJob& job, Scratch& scratch)
    : job_(job),
      strip_rows_(std::min(job.tiling.rows, most_strip_rows)),
      step_depth_(round_up(std::min(job.tiling.depth, most_step_depth), transpose_side)),
      panel_columns_(round_up(std::min(job.tiling.columns, most_panel_columns), line_floats)),
      takes_steps_(job.tiling.depth > step_depth_) {
  const int panels = ceil_div(job.tiling.columns, panel_columns_);
  left_ = scratch.take_matrix(strip_rows_, step_depth_);
  left_transposed_ = scratch.take_matrix(step_depth_, strip_rows_);
  right_ = scratch.take_matrix(panels * step_depth_, panel_columns_);
  right_transposed_ = scratch.take_matrix(panel_columns_, step_depth_);
  sums_ = scratch.take_matrix(takes_steps_ ? panels * job.tiling.rows : strip_rows_, panel_columns_);
  c_ = scratch.take_matrix(strip_rows_, panel_columns_);
  bias_ = scratch.take_matrix(1, panel_columns_);
}

void GemmWorker::multiply_tile(const GemmTile& tile, int split) {
  const Range share = gemm::split_range(tile.product.k, line_floats, job_.tiling.splits, split);
  const Block b{tile.product.b, job_.dtype};
  for_each_part(share, step_depth_, [&](Range depth) {
    for_each_part(tile.rows, strip_rows_, [&](Range rows) {
      const LeftFactor left = load_left(tile, rows, depth);
      for_each_part(tile.columns, panel_columns_, [&](Range columns) {
        const int panel = (columns.begin - tile.columns.begin) / panel_columns_;
        const Matrix right = right_.row_slice(panel * step_depth_, 0).corner(depth.size(), columns.size());
        if (rows.begin == tile.rows.begin) load_right(b.from(depth.begin, columns.begin), right);

        const int first_sum = takes_steps_ ? (panel * job_.tiling.rows) + rows.begin - tile.rows.begin : 0;
        const Matrix sums = sums_.row_slice(first_sum, 0).corner(rows.size(), columns.size());
        multiply(left, right, 1, depth.begin == share.begin ? Update::assign : Update::add, sums);
        if (depth.end < share.end) return;
        if (job_.tiling.splits == 1) {
          write_outputs(tile, {rows, columns}, sums);
        } else {
          partials_of(tile, {rows, columns}, split).store(sums);
        }
      });
    });
  });
}

void GemmWorker::merge_tile(const GemmTile& tile) {
  for_each_part(tile.rows, strip_rows_, [&](Range rows) {
    for_each_part(tile.columns, panel_columns_, [&](Range columns) {
      const Patch patch{rows, columns};
      const Matrix sums = sums_.corner(rows.size(), columns.size());
      partials_of(tile, patch, 0).load(sums);
      for (int split = 1; split < job_.tiling.splits; ++split) partials_of(tile, patch, split).add_to(sums);
      write_outputs(tile, patch, sums);
    });
  });
}

LeftFactor GemmWorker::load_left(const GemmTile& tile, Range rows, Range depth) const {
  const Block a = Block{tile.product.a, job_.dtype}.from(rows.begin, depth.begin);
  if (a.is_column_major()) {
    a.transposed().load(left_transposed_.corner(depth.size(), rows.size()));
    return transposed(left_transposed_);
  }
  a.load(left_.corner(rows.size(), depth.size()));
  return as_is(left_);
}

void GemmWorker::load_right(const Block& b, const Matrix& panel) const {
  if (!b.is_column_major()) {
    b.load(panel);
    return;
  }
  const Matrix columns = right_transposed_.corner(panel.columns, panel.rows);
  b.transposed().load(columns);
  transpose(columns, panel);
}

Block GemmWorker::partials_of(const GemmTile& tile, const Patch& patch, int split) const {
  const int64_t first = tile.product.output_index(patch.rows.begin, patch.columns.begin);
  return {{job_.partials + (split * job_.output_count) + first, tile.product.n, 1}, DataType::fp32};
}

void GemmWorker::write_outputs(const GemmTile& tile, const Patch& patch, const Matrix& sums) const {
  const gemm::Epilogue& epilogue = tile.epilogue;
  const auto in_patch = [&](const gemm::Matrix& matrix, DataType dtype) {
    return Block{matrix, dtype}.from(patch.rows.begin, patch.columns.begin);
  };
  if (epilogue.c.data != nullptr)
    in_patch(epilogue.c, job_.out_dtype).load(c_.corner(sums.rows, sums.columns));
  if (epilogue.bias.data != nullptr) {
    in_patch(epilogue.bias, epilogue.bias_is_fp32 ? DataType::fp32 : job_.dtype)
        .load(bias_.corner(1, sums.columns));
  }
  if (!epilogue.is_identity()) apply_epilogue(epilogue, c_, bias_, sums);
  in_patch(tile.product.e, job_.out_dtype).store(sums);
}

}  // namespace ck::cpu
