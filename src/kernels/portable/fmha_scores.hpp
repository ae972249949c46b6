// From the products q . k to the scores that the softmax sees, for both passes.
#pragma once

#include "kernels/portable/fmha_block.hpp"
#include "ops/fmha/softmax.hpp"

namespace ck::portable {

// What the rows of a tile of scores stand for. Its columns are the other.
enum class RowsAre : uint8_t { queries, keys };

// For a wave that keeps the same `Rows` rows while the columns stream past.
template <RowsAre Kind, int Rows, int Columns>
class Scores {
 public:
  using Values = wave::Accumulator<Rows, Columns>;

  CK_DEVICE Scores(const Block& block, int first_row) : block_(block), first_row_(first_row) {}

  [[nodiscard]] CK_DEVICE float scale() const { return block_.args.scale_log2; }

  // Whether apply() would only multiply by scale(), which the caller can fold into its next operation.
  [[nodiscard]] CK_DEVICE bool are_plain(int first_column) const {
    const fmha::Range rows{first_row_, first_row_ + Rows};
    const fmha::Range open = Kind == RowsAre::queries ? block_.visibility().keys_seen_by_all(rows)
                                                      : block_.visibility().queries_seeing_all(rows);
    return open.begin <= first_column && first_column + Columns <= open.end;
  }

  // Leaves plain products as they are. The result is the factor that then still makes them scores.
  CK_DEVICE float apply_unless_plain(Values& products, int first_column) const {
    if (are_plain(first_column)) return scale();
    apply(products, first_column);
    return 1;
  }

  CK_DEVICE void apply(Values& products, int first_column) const {
    products.scale(scale());
    if (are_plain(first_column)) return;
    // Counted from this lane's first column, so that each value needs only comparisons with a constant.
    const int own_column = tile::lane_column(0);
    fmha::Range visible[Values::rows_per_lane];
    static_for<Values::rows_per_lane>([&](int slot) {
      const auto [begin, end] = visible_columns(first_row_ + Values::row(slot));
      visible[slot] = {begin - first_column - own_column, end - first_column - own_column};
    });
    products.for_each([&](int slot, int column, float& value) {
      value = visible[slot].contains(column - own_column) ? value : fmha::hidden_score;
    });
  }

 private:
  [[nodiscard]] CK_DEVICE fmha::Range visible_columns(int row) const {
    return Kind == RowsAre::queries ? block_.visibility().keys_seen_by({row, row + 1})
                                    : block_.visibility().queries_seeing({row, row + 1});
  }

  const Block& block_;
  int first_row_;
};

}  // namespace ck::portable
