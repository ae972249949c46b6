// How the products of a problem are cut into tasks.
#pragma once

#include <cstdint>

#include "ops/gemm/problem.hpp"

namespace ck::cpu {

struct GemmTiling {
  int rows = 1;
  int columns = 1;
  int depth = 0;  // the longest K
  int splits = 1;
};

GemmTiling choose_tiling(const gemm::Problem& problem, int threads);

// A product cut down to one tile of its outputs.
struct GemmTile {
  gemm::Product product;
  gemm::Epilogue epilogue;
  Range rows;
  Range columns;
};

// Finds tiles by their numbers, which run through all products and must be asked for in order.
class TileCursor {
 public:
  TileCursor(const gemm::Arguments& arguments, const GemmTiling& tiling)
      : arguments_(arguments), tiling_(tiling) {}

  // Null past the last one: how many tiles ragged rows make is not known when the grid is.
  const GemmTile* find(int64_t number);

 private:
  void enter(int product, int64_t first_number);

  const gemm::Arguments& arguments_;
  const GemmTiling& tiling_;
  int product_ = -1;
  int64_t first_number_ = 0;
  int64_t tile_count_ = 0;
  GemmTile tile_;
};

}  // namespace ck::cpu
