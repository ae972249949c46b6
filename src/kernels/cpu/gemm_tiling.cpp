#include "kernels/cpu/gemm_tiling.hpp"

#include <algorithm>

#include "kernels/cpu/effort.hpp"
#include "kernels/cpu/matmul.hpp"

namespace ck::cpu {
namespace {

// A tile's sums and its share of B should stay in the last cache.
constexpr int most_rows = 1056;
constexpr int most_columns = 1024;

int longest(const gemm::Problem& problem, int gemm::Product::*size) {
  return std::max(std::ranges::max(problem.shapes, {}, size).*size, 1);
}

// The length of `parts` equal parts, as a multiple of `granule`.
int part_length(int length, int parts, int granule) {
  return std::min(round_up(ceil_div(length, parts), granule), length);
}

// Where few outputs have long sums, threads that share out K don't each load the same operands.
int choose_splits(const gemm::Problem& problem, const GemmTiling& largest, int threads) {
  if (problem.split_k > 0) return problem.split_k;
  const int64_t tiles = std::max<int64_t>(problem.most_tiles(largest.rows, largest.columns), 1);
  const int worthwhile = largest.depth / std::max(2 * std::max(largest.rows, largest.columns), 512);
  return std::max(std::min(static_cast<int>(threads / tiles), worthwhile), 1);
}

}  // namespace

// Cuts ever smaller tiles, and keeps those with which the last thread is done soonest.
GemmTiling choose_tiling(const gemm::Problem& problem, int threads) {
  const int m = longest(problem, &gemm::Product::m);
  const int n = longest(problem, &gemm::Product::n);
  int row_parts = ceil_div(m, most_rows);
  int column_parts = ceil_div(n, most_columns);
  GemmTiling tiling{.depth = longest(problem, &gemm::Product::k)};
  const auto cut = [&] {
    tiling.rows = part_length(m, row_parts, register_rows);
    tiling.columns = part_length(n, column_parts, line_floats);
  };
  const auto tasks = [&] { return problem.most_tiles(tiling.rows, tiling.columns) * tiling.splits; };
  const auto duration = [&] {
    const double task =
        (2.0 * tiling.rows * tiling.columns) + (flops_per_element * (tiling.rows + tiling.columns));
    return static_cast<double>(ceil_div(tasks(), threads)) * task;
  };

  threads = useful_threads(effort(problem), threads);
  cut();
  tiling.splits = choose_splits(problem, tiling, threads);
  GemmTiling best = tiling;
  double shortest = duration();
  while (tasks() < 4 * threads && std::max(tiling.rows, tiling.columns) > 2 * line_floats && shortest > 0) {
    ++(tiling.rows > tiling.columns ? row_parts : column_parts);
    cut();
    if (duration() >= shortest) continue;
    best = tiling;
    shortest = duration();
  }
  return best;
}

const GemmTile* TileCursor::find(int64_t number) {
  const bool all_are_alike =
      arguments_.form == gemm::Form::batched || arguments_.form == gemm::Form::ragged_k;
  while (number >= first_number_ + tile_count_) {
    const int64_t passed = all_are_alike && tile_count_ > 0 ? (number - first_number_) / tile_count_ : 1;
    if (product_ + passed >= arguments_.product_count) return nullptr;
    enter(static_cast<int>(product_ + passed), first_number_ + (passed * tile_count_));
  }
  const int across = ceil_div(tile_.product.n, tiling_.columns);
  tile_.rows = Range{0, tile_.product.m}.part((number - first_number_) / across, tiling_.rows);
  tile_.columns = Range{0, tile_.product.n}.part((number - first_number_) % across, tiling_.columns);
  return &tile_;
}

void TileCursor::enter(int product, int64_t first_number) {
  product_ = product;
  first_number_ = first_number;
  tile_.product = arguments_.product(product);
  tile_.epilogue = arguments_.epilogue(product);
  tile_count_ = int64_t{ceil_div(tile_.product.m, tiling_.rows)} * ceil_div(tile_.product.n, tiling_.columns);
}

}  // namespace ck::cpu
