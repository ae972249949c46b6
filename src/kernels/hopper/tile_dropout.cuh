// The scores of a warp's tile that dropout keeps. They need no product, so a warp draws them while it waits
// for one.
#pragma once

#include "ops/fmha/dropout.hpp"
#include "tile/warp_group/register_tile.cuh"

namespace ck::hopper {

// `for_each_word` calls its argument with (row, column, the column's word) for each of this lane's scores.
template <class RowWord, class ForEachWord>
CK_DEVICE tile::LaneMask kept_scores(uint32_t threshold, int first_row, RowWord row_word,
                                     ForEachWord for_each_word) {
  const uint32_t row_words[] = {row_word(first_row + tile::row_in_warp(0)),
                                row_word(first_row + tile::row_in_warp(1))};
  tile::LaneMask kept{{0, 0}};
  for_each_word([&](int row, int column, uint32_t column_word) {
    kept.rows[row] = tile::with_bits_if(fmha::is_kept(row_words[row], column_word, threshold), kept.rows[row],
                                        1U << column);
  });
  return kept;
}

// Each lane works out one column's word for the whole warp.
template <int Columns, bool IsTransposed>
CK_DEVICE tile::LaneMask kept_scores(uint32_t threshold, const fmha::HeadDropout& words, int first_row,
                                     int first_column) {
  const auto word_of = [&](bool is_key, int position) {
    return is_key ? words.key_word(position) : words.query_word(position);
  };
  const auto row_word = [&](int row) { return word_of(IsTransposed, row); };
  return kept_scores(threshold, first_row, row_word, [&](auto f) {
    constexpr int columns_per_run = tile::warp_size / tile::lanes_per_row;
    static_for<Columns / tile::warp_size>([&](int run) {
      const uint32_t own_word =
          word_of(!IsTransposed, first_column + (run * tile::warp_size) + tile::lane_index());
      static_for<columns_per_run>([&](int column) {
        const uint32_t word = tile::from_lane(own_word, tile::column_in_warp(column));
        static_for<tile::rows_per_lane>([&](int row) { f(row, (columns_per_run * run) + column, word); });
      });
    });
  });
}

}  // namespace ck::hopper
