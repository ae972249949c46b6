// From the products q . k to the scores that the softmax sees, for both passes.
#pragma once

#include "kernels/portable/fmha_block.hpp"
#include "ops/fmha/softmax.hpp"

namespace ck::portable {

// What the rows of a tile of scores stand for. Its columns are the other.
enum class RowsAre : uint8_t { queries, keys };

// Which columns of a tile of scores the window leaves to its rows.
template <RowsAre Kind>
struct TileWindow {
  const fmha::Visibility& visibility;

  [[nodiscard]] CK_DEVICE fmha::Range seen_by(int row) const {
    return Kind == RowsAre::queries ? visibility.keys_seen_by({row, row + 1})
                                    : visibility.queries_seeing({row, row + 1});
  }

  [[nodiscard]] CK_DEVICE bool hides_nothing(fmha::Range rows, fmha::Range columns) const {
    const fmha::Range open =
        Kind == RowsAre::queries ? visibility.keys_seen_by_all(rows) : visibility.queries_seeing_all(rows);
    return open.begin <= columns.begin && columns.end <= open.end;
  }

  // position_of(slot) is the position of one of this lane's rows.
  template <class Values, class PositionOf>
  CK_DEVICE void hide(Values& scores, int first_column, PositionOf position_of) const {
    // Counted from this lane's first column, so that each value needs only comparisons with a constant.
    const int own_column = tile::lane_column(0);
    fmha::Range visible[Values::rows_per_lane];
    static_for<Values::rows_per_lane>([&](int slot) {
      const auto [begin, end] = seen_by(position_of(slot));
      visible[slot] = {begin - first_column - own_column, end - first_column - own_column};
    });
    scores.for_each([&](int slot, int column, float& value) {
      value = visible[slot].contains(column - own_column) ? value : fmha::hidden_score;
    });
  }
};

// Scores without features, for a wave that keeps the same `Rows` rows while the columns stream past.
template <RowsAre Kind, int Rows, int Columns>
class Scores {
 public:
  using Values = wave::Accumulator<Rows, Columns>;

  CK_DEVICE Scores(const SequenceView& sequence, int first_row)
      : sequence_(sequence), first_row_(first_row) {}

  [[nodiscard]] CK_DEVICE float scale() const { return sequence_.args.scale_log2; }

  // Whether apply() would only multiply by scale(), which the caller can fold into its next operation.
  [[nodiscard]] CK_DEVICE bool are_plain(int first_column) const {
    return window().hides_nothing({first_row_, first_row_ + Rows}, {first_column, first_column + Columns});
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
    window().hide(products, first_column, [&](int slot) { return first_row_ + Values::row(slot); });
  }

 private:
  [[nodiscard]] CK_DEVICE TileWindow<Kind> window() const { return {sequence_.visibility()}; }

  const SequenceView& sequence_;
  int first_row_;
};

}  // namespace ck::portable
