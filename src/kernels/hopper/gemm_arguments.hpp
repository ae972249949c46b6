// What the host hands to Hopper's GEMM kernels.
#pragma once

#include <ckplan/ckplan.h>

#include <cstdint>

#include "base/fast_divisor.hpp"
#include "kernels/hopper/gemm_tile_order.hpp"
#include "ops/gemm/arguments.hpp"
#include "tile/tensor_map.hpp"

namespace ck::hopper {

// How an operand is reached. A map's lines are whichever of rows and columns are contiguous.
enum class Trait : uint8_t {
  is_mapped,          // else the lanes write it
  is_batched,         // else all products use the map's first batch
  sums_across_lines,  // a column-major A, or a row-major B
  is_read_once,       // or only by tiles that run together
};

// Of a product's A, B and E.
struct MapTraits {
  int bits = 0;

  [[nodiscard]] CK_HOST_DEVICE constexpr bool has(ck_gemm_tensor operand, Trait trait) const {
    return (bits & bit(operand, trait)) != 0;
  }
  constexpr void set(ck_gemm_tensor operand, Trait trait, bool is_set) {
    bits |= is_set ? bit(operand, trait) : 0;
  }

  // How much of M a box of A has, or of N one of B: a multiple of 8, up to 256.
  [[nodiscard]] CK_HOST_DEVICE constexpr int box_span(ck_gemm_tensor operand) const {
    return 8 * ((bits >> first_bit_of_span(operand)) & 0xff);
  }
  constexpr void set_box_span(ck_gemm_tensor operand, int span) {
    bits |= span / 8 << first_bit_of_span(operand);
  }

 private:
  static constexpr int traits = static_cast<int>(Trait::is_read_once) + 1;  // of each operand

  CK_HOST_DEVICE static constexpr int first_bit_of_span(ck_gemm_tensor operand) {
    return (3 * traits) + (8 * operand);
  }
  CK_HOST_DEVICE static constexpr int bit(ck_gemm_tensor operand, Trait trait) {
    return 1 << ((traits * operand) + static_cast<int>(trait));
  }
};

struct alignas(16) ProductSizes {
  int m = 0;
  int n = 0;
  int k = 0;
  MapTraits traits;
};

// One group of a list, or all products of another form. All maps have row windows.
struct MappedProduct {
  ProductSizes sizes;
  gemm::Matrix output;  // E, or the first split's partial sums
  tile::TensorMap a{}, b{}, e{};
};

// The corner of an operand that the first steps read. All blocks ask for a share of it at once, which takes
// far fewer instructions than to start on a tile.
struct EarlyFetch {
  static constexpr int piece_bytes = 64;

  const std::byte* data = nullptr;
  int64_t line_bytes = 0;  // from one to the next
  FastDivisor pieces_per_line;
  int pieces = 0;
};

// What the first loads need comes first: each line of this costs them a miss of the cache.
struct GemmArguments {
  const MappedProduct* list = nullptr;
  int* tickets = nullptr;  // starts at 0; null where teams take the tickets in turn
  FastDivisor tile_width;
  FastDivisor splits;
  FastDivisor team_size;  // the blocks that share operands
  bool has_first_tiles = false;
  bool splits_take_turns = false;  // at the steps through K; else each has a run of them
  bool draws_late = false;         // so that a ticket goes to a block that will soon be free; else well ahead
  bool starts_rounds_together = false;
  bool writes_fp32 = false;
  bool has_epilogue = false;
  gemm::Form form = gemm::Form::batched;

  MappedProduct whole{};
  tile::TensorMap e_of_last_panel{};  // where that is narrower than the others
  EarlyFetch early[2]{};
  gemm::Offsets offsets;
  int most_tickets = 0;
  FastDivisor sharers;  // the splits that one cluster adds up; if several, it has only one ticket for each
  Rectangle rectangle;
  uint32_t rectangles_first_row = 1;  // a bit for the rank of each block
  int products = 0;
  Sharing usual_sharing = Sharing::none;
  int first_halved = 0;  // from here on, two tickets share the rows of a tile

  int64_t output_batch_stride = 0;
  int64_t split_stride = 0;
  gemm::Epilogue epilogue;
  int64_t c_batch_stride = 0;
  FirstTiles first_tiles;

  [[nodiscard]] CK_HOST_DEVICE const MappedProduct& mapped(int product) const {
    return list != nullptr ? list[product] : whole;
  }
};

}  // namespace ck::hopper
