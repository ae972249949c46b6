#include "kernels/cpu/gemm_worker.hpp"

#include "kernels/cpu/gemm_epilogue.hpp"
#include "kernels/cpu/transpose.hpp"

namespace ck::cpu {
namespace {

// An empty range has one empty part.
template <class Visit>
void for_each_part(Range whole, int length, Visit visit) {
  for (int index = 0; index == 0 || index * length < whole.size(); ++index) visit(whole.part(index, length));
}

// Too few rows don't pay for transposing B, and too few columns would leave most of a vector idle.
bool takes_dot_products(const GemmTile& tile) {
  if (Block{tile.product.a}.is_column_major()) return false;
  const bool has_few_rows = tile.rows.size() <= 2 * register_rows;
  return tile.columns.size() <= 3 || (has_few_rows && Block{tile.product.b}.is_column_major());
}

}  // namespace

GemmWorker::GemmWorker(const GemmJob& job, const GemmTiling& tiling, Scratch& scratch)
    : job_(job),
      tiling_(tiling),
      step_words_(round_up(words_for(tiling.step.k, tiling.packing), transpose_side)) {
  const auto [rows, columns, depth] = tiling.step;
  const int panels = ceil_div(tiling.tile.n, columns);
  strip_ = scratch.take_matrix(round_up(rows, transpose_side), step_words_);
  strip_transposed_ = scratch.take_matrix(step_words_, rows);
  panels_ = scratch.take_matrix(tiling.tile.m > rows ? panels * step_words_ : step_words_, columns);
  panel_transposed_ = scratch.take_matrix(round_up(columns, transpose_side), step_words_);
  sums_ = scratch.take_matrix(tiling.tile.k > depth ? panels * tiling.tile.m : rows, columns);
  c_ = scratch.take_matrix(rows, columns);
  bias_ = scratch.take_matrix(1, columns);
}

void GemmWorker::multiply_tile(const GemmTile& tile, int split) const {
  const Range share = gemm::split_range(tile.product.k, line_floats, tiling_.splits, split);
  for_each_part(share, tiling_.step.k, [&](Range depth) {
    for_each_part(tile.rows, tiling_.step.m, [&](Range rows) {
      const LeftFactor strip = load_strip(tile, rows, depth);
      for_each_part(tile.columns, tiling_.step.n, [&](Range columns) {
        const Patch patch{rows, columns};
        multiply_by_panel(tile, patch, depth, strip,
                          depth.begin == share.begin ? Update::assign : Update::add);
        if (depth.end < share.end) return;
        if (tiling_.splits == 1) {
          write_outputs(tile, patch);
        } else {
          partials_of(tile, patch, split).store(sums_of(tile, patch));
        }
      });
    });
  });
}

void GemmWorker::merge_tile(const GemmTile& tile) const {
  for_each_part(tile.rows, tiling_.step.m, [&](Range rows) {
    for_each_part(tile.columns, tiling_.step.n, [&](Range columns) {
      const Patch patch{rows, columns};
      const Matrix sums = sums_of(tile, patch);
      partials_of(tile, patch, 0).load(sums);
      for (int split = 1; split < tiling_.splits; ++split) partials_of(tile, patch, split).add_to(sums);
      write_outputs(tile, patch);
    });
  });
}

LeftFactor GemmWorker::load_strip(const GemmTile& tile, Range rows, Range depth) const {
  const Block a = Block{tile.product.a, job_.dtype}.from(rows.begin, depth.begin);
  if (!a.is_column_major()) return as_is(a.pack_rows(rows.size(), depth.size(), tiling_.packing, strip_));
  const Matrix columns =
      a.transposed().pack_columns(depth.size(), rows.size(), tiling_.packing, strip_transposed_);
  // Read across its rows, a strip fills the first cache. Transposing it pays once it meets several panels.
  if (tile.columns.size() <= 2 * tiling_.step.n) return transposed(columns);
  transpose(columns, strip_);
  return as_is(strip_);
}

// The first strip loads each panel, and leaves it for the others.
Matrix GemmWorker::load_panel(const GemmTile& tile, const Patch& patch, const Block& b, int depth) const {
  const int columns = patch.columns.size();
  const int place = tile.rows.size() > tiling_.step.m ? panel_number(tile, patch) : 0;
  const Matrix panel =
      panels_.row_slice(place * step_words_, 0).corner(words_for(depth, tiling_.packing), columns);
  if (patch.rows.begin > tile.rows.begin) return panel;
  if (!b.is_column_major()) return b.pack_columns(depth, columns, tiling_.packing, panel);
  transpose(load_transposed_panel(b, columns, depth), panel);
  return panel;
}

Matrix GemmWorker::load_transposed_panel(const Block& b, int columns, int depth) const {
  return b.transposed().pack_rows(columns, depth, tiling_.packing, panel_transposed_);
}

void GemmWorker::multiply_by_panel(const GemmTile& tile, const Patch& patch, Range depth,
                                   const LeftFactor& strip, Update update) const {
  const Block b = Block{tile.product.b, job_.dtype}.from(depth.begin, patch.columns.begin);
  const Matrix sums = sums_of(tile, patch);
  if (tiling_.packing == Packing::bf16_pairs) {
    multiply_pairs(strip, load_panel(tile, patch, b, depth.size()), update, sums);
  } else if (takes_dot_products(tile)) {
    multiply_rows(strip_.corner(sums.rows, depth.size()),
                  load_transposed_panel(b, sums.columns, depth.size()), 1, sums, update);
  } else {
    multiply(strip, load_panel(tile, patch, b, depth.size()), 1, update, sums);
  }
}

int GemmWorker::panel_number(const GemmTile& tile, const Patch& patch) const {
  return (patch.columns.begin - tile.columns.begin) / tiling_.step.n;
}

// Where K takes one step, a patch is done before the next begins, and all use the same place.
Matrix GemmWorker::sums_of(const GemmTile& tile, const Patch& patch) const {
  const int row = (panel_number(tile, patch) * tiling_.tile.m) + patch.rows.begin - tile.rows.begin;
  const int first = tiling_.tile.k > tiling_.step.k ? row : 0;
  return sums_.row_slice(first, 0).corner(patch.rows.size(), patch.columns.size());
}

Block GemmWorker::partials_of(const GemmTile& tile, const Patch& patch, int split) const {
  const int64_t first = tile.product.output_index(patch.rows.begin, patch.columns.begin);
  return {{job_.partials + (split * job_.output_count) + first, tile.product.n, 1}, DataType::fp32};
}

void GemmWorker::write_outputs(const GemmTile& tile, const Patch& patch) const {
  const gemm::Epilogue& epilogue = tile.epilogue;
  const Matrix sums = sums_of(tile, patch);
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
