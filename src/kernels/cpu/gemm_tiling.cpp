#include "kernels/cpu/gemm_tiling.hpp"

#include <algorithm>

#include "kernels/cpu/effort.hpp"

namespace ck::cpu {
namespace {

constexpr int strip_rows = 35 * register_rows;
constexpr int thin_length = 32;
constexpr int long_run = 4096;

int longest(const gemm::Problem& problem, int gemm::Product::* size) {
  return std::max(std::ranges::max(problem.shapes, {}, size).*size, 1);
}

bool has_few_rows(const gemm::Problem& problem) {
  return longest(problem, &gemm::Product::m) <=
         thin_length * (problem.form == gemm::Form::ragged_m ? problem.count : 1);
}

// The length of `parts` equal parts, as a multiple of `granule`.
int part_length(int length, int parts, int granule) {
  return std::min(round_up(ceil_div(length, parts), granule), length);
}

// A strip is to stay in the second cache, and a vector's width of a panel in the first. A thin problem reads
// its large operand in long runs instead, since memory delivers those fastest.
Extent3 largest_step(const gemm::Problem& problem, Packing packing) {
  constexpr int runs = 16;
  if (!is_thin(problem)) return {strip_rows, 64, packing == Packing::floats ? 352 : 704};
  if (has_few_rows(problem)) {
    return problem.b.layout == gemm::Layout::col ? Extent3{thin_length, runs, long_run}
                                                 : Extent3{thin_length, long_run, runs};
  }
  return problem.a.layout == gemm::Layout::col ? Extent3{long_run, thin_length, runs}
                                               : Extent3{2 * register_rows, thin_length, long_run};
}

// Where few outputs have long sums, threads that share out K don't each load the same operands.
int choose_splits(const gemm::Problem& problem, const GemmTiling& largest, int threads) {
  if (problem.split_k > 0) return problem.split_k;
  const int64_t tiles = std::max<int64_t>(largest.most_tiles(problem), 1);
  const int worthwhile = largest.tile.k / std::max(2 * std::max(largest.tile.m, largest.tile.n), 512);
  return std::max(std::min(static_cast<int>(threads / tiles), worthwhile), 1);
}

// Cuts ever smaller tiles, and keeps those with which the last thread is done soonest.
GemmTiling choose_tasks(const gemm::Problem& problem, int threads) {
  // A tile's sums and its panels should stay in the last cache.
  const bool is_flat = is_thin(problem) && has_few_rows(problem);
  const int most_rows = is_flat ? thin_length : 5 * strip_rows;
  const int most_columns = is_flat ? long_run : 1024;
  const int m = longest(problem, &gemm::Product::m);
  const int n = longest(problem, &gemm::Product::n);
  int row_parts = ceil_div(m, most_rows);
  int column_parts = ceil_div(n, most_columns);
  GemmTiling tiling;
  Extent3& tile = tiling.tile;
  const auto cut = [&] {
    tile.m = part_length(m, row_parts, register_rows);
    tile.n = part_length(n, column_parts, line_floats);
  };
  const auto tasks = [&] { return tiling.most_tiles(problem) * tiling.splits; };
  const auto duration = [&] {
    const double task = (2.0 * tile.m * tile.n) + (flops_per_element * (tile.m + tile.n));
    return static_cast<double>(ceil_div(tasks(), threads)) * task;
  };

  cut();
  tile.k = longest(problem, &gemm::Product::k);
  tiling.splits = choose_splits(problem, tiling, threads);
  GemmTiling best = tiling;
  double shortest = duration();
  while (threads > 1 && shortest > 0 && tasks() < 4 * threads && std::max(tile.m, tile.n) > thin_length) {
    int& parts = tile.m > tile.n ? row_parts : column_parts;
    parts += 1 + (parts / 32);
    cut();
    if (duration() >= shortest) continue;
    best = tiling;
    shortest = duration();
  }
  return best;
}

}  // namespace

bool is_thin(const gemm::Problem& problem) {
  const bool has_few_columns = longest(problem, &gemm::Product::n) <= thin_length;
  return has_few_rows(problem) != has_few_columns;
}

GemmTiling choose_tiling(const gemm::Problem& problem, Packing packing, int threads) {
  GemmTiling tiling = choose_tasks(problem, useful_threads(effort(problem), threads));
  const Extent3 step = largest_step(problem, packing);
  const auto [m, n, k] = tiling.tile;
  tiling.step = {std::min(m, step.m), std::min(n, step.n), part_length(k, ceil_div(k, step.k), line_floats)};
  tiling.packing = packing;
  return tiling;
}

const GemmTile* TileCursor::find(int64_t number) {
  const bool all_are_alike =
      arguments_.form == gemm::Form::batched || arguments_.form == gemm::Form::ragged_k;
  while (number >= first_number_ + tile_count_) {
    const int64_t passed = all_are_alike && tile_count_ > 0 ? (number - first_number_) / tile_count_ : 1;
    if (product_ + passed >= arguments_.product_count) return nullptr;
    enter(static_cast<int>(product_ + passed), first_number_ + (passed * tile_count_));
  }
  const int across = ceil_div(tile_.product.n, tiling_.tile.n);
  tile_.rows = Range{0, tile_.product.m}.part((number - first_number_) / across, tiling_.tile.m);
  tile_.columns = Range{0, tile_.product.n}.part((number - first_number_) % across, tiling_.tile.n);
  return &tile_;
}

void TileCursor::enter(int product, int64_t first_number) {
  product_ = product;
  first_number_ = first_number;
  tile_.product = arguments_.product(product);
  tile_.epilogue = arguments_.epilogue(product);
  tile_count_ =
      int64_t{ceil_div(tile_.product.m, tiling_.tile.m)} * ceil_div(tile_.product.n, tiling_.tile.n);
}

}  // namespace ck::cpu
