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
bool takes_dot_products(const GemmTile& tile, const Block& a, const Block& b) {
  if (a.is_column_major()) return false;
  return tile.columns.size() <= 3 || (b.is_column_major() && tile.rows.size() <= 2 * register_rows);
}

}  // namespace

GemmWorker::GemmWorker(const GemmJob& job, const GemmTiling& tiling, Scratch& scratch)
    : job_(job), tiling_(tiling) {
  const auto [rows, columns, depth] = tiling.step;
  const int words = round_up(words_for(depth, tiling.packing), transpose_side);
  const int panels = ceil_div(tiling.tile.n, columns);
  strip_ = scratch.take_matrix(rows, words);
  strip_transposed_ = scratch.take_matrix(words, rows);
  panels_ = scratch.take_matrix(tiling.tile.m > rows ? panels * words : words, columns);
  panel_transposed_ = scratch.take_matrix(round_up(columns, transpose_side), words);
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
  if (a.is_column_major()) {
    return transposed(
        a.transposed().pack_columns(depth.size(), rows.size(), tiling_.packing, strip_transposed_));
  }
  return as_is(a.pack_rows(rows.size(), depth.size(), tiling_.packing, strip_));
}

// The first strip loads each panel, and leaves it for the others.
void GemmWorker::multiply_by_panel(const GemmTile& tile, const Patch& patch, Range depth,
                                   const LeftFactor& strip, Update update) const {
  const Packing packing = tiling_.packing;
  const Block b = Block{tile.product.b, job_.dtype}.from(depth.begin, patch.columns.begin);
  const Matrix sums = sums_of(tile, patch);
  const auto load_transposed = [&] {
    return b.transposed().pack_rows(sums.columns, depth.size(), packing, panel_transposed_);
  };
  if (packing == Packing::floats && takes_dot_products(tile, {tile.product.a}, b)) {
    multiply_rows(strip_.corner(sums.rows, depth.size()), load_transposed(), 1, sums, update);
    return;
  }

  const int place =
      tile.rows.size() > tiling_.step.m ? (patch.columns.begin - tile.columns.begin) / tiling_.step.n : 0;
  const Matrix panel = panels_.row_slice(place * strip_transposed_.rows, 0)
                           .corner(words_for(depth.size(), packing), sums.columns);
  if (patch.rows.begin == tile.rows.begin) {
    if (b.is_column_major()) {
      transpose(load_transposed(), panel);
    } else {
      b.pack_columns(depth.size(), sums.columns, packing, panel);
    }
  }
  if (packing == Packing::floats) {
    multiply(strip, panel, 1, update, sums);
  } else {
    multiply_pairs(strip, panel, update, sums);
  }
}

// Where K takes one step, a patch is done before the next begins, and all use the same place.
Matrix GemmWorker::sums_of(const GemmTile& tile, const Patch& patch) const {
  const int panel = (patch.columns.begin - tile.columns.begin) / tiling_.step.n;
  const int first =
      tiling_.tile.k > tiling_.step.k ? (panel * tiling_.tile.m) + patch.rows.begin - tile.rows.begin : 0;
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
