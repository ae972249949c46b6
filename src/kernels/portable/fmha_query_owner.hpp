// What the kernels have in common whose blocks own a tile of queries and stream the keys.
#pragma once

#include "kernels/portable/fmha_block.hpp"
#include "tile/wave/tile_copy.hpp"

namespace ck::portable {

template <class Element, Job Of, int Instance>
struct QueryOwner {
  static constexpr Tiling tiling = family.tilings(Of)[Instance];
  static constexpr QueryOwnerLayout layout{Of, tiling};
  static constexpr int threads = tiling.waves * tile::warp_size;
  static constexpr int queries = tiling.queries;
  static constexpr int keys = tiling.keys;
  static constexpr int rows = queries / tiling.waves;  // of one wave

  using QueryTile = wave::SharedTile<Element, queries, tiling.dims.q>;
  using KeyTile = wave::SharedTile<Element, keys, tiling.dims.q>;
  using ValueTile = wave::SharedTile<Element, keys, tiling.dims.v>;
  using OutputTile = wave::SharedTile<Element, queries, tiling.dims.v>;
  static_assert(layout.q + OutputTile::bytes <= layout.bytes());

  CK_DEVICE static int own_row() { return tile::warp_index() * rows; }
  CK_DEVICE static QueryTile q_tile() { return QueryTile(layout.q); }
  CK_DEVICE static OutputTile o_tile() { return OutputTile(layout.q); }
  CK_DEVICE static OutputTile d_o_tile() { return OutputTile(layout.d_o); }

  // This wave's rows of a tile that the block owns.
  template <class Tile>
  CK_DEVICE static auto hold(const Tile& whole) {
    return wave::hold<tiling.holds_in_registers>(whole.template rows_from<rows>(own_row()));
  }

  // Leaves every wave's rows of O in o_tile().
  CK_DEVICE static void pool_output(const wave::Accumulator<rows, tiling.dims.v>& o) {
    o_tile().template rows_from<rows>(own_row()).store(o.template rounded<Element>());
    tile::sync_block();
  }

  // The steps in which `count` rows have something to do.
  CK_DEVICE static fmha::Range steps_of(const SequenceView& sequence, const TileRows& some, int count) {
    const fmha::Range positions = some.positions(count, sequence.queries());
    return positions.empty() ? fmha::Range{}
                             : fmha::tiles_holding(sequence.visibility().keys_seen_by(positions), keys);
  }

  // The tiles of K and V that a query head meets, double-buffered.
  class KeyStream {
   public:
    CK_DEVICE KeyStream(const SequenceView& sequence, int head)
        : KeyStream(sequence, sequence.args, head / sequence.args.shape.group_size()) {}

    CK_DEVICE static KeyTile k(int step) { return KeyTile(layout.k).stage(step & 1); }
    CK_DEVICE static ValueTile v(int step) { return ValueTile(layout.v).stage(step & 1); }

    CK_DEVICE void start(int step) {
      k_load_.start(k(step), k_.from(step * keys));
      v_load_.start(v(step), v_.from(step * keys));
    }

    CK_DEVICE void finish(int step) const {
      k_load_.finish(k(step));
      v_load_.finish(v(step));
    }

   private:
    CK_DEVICE KeyStream(const SequenceView& sequence, const fmha::Arguments& args, int key_head)
        : k_(sequence.keys_of(args.k, key_head, args.shape.hdim_q)),
          v_(sequence.keys_of(args.v, key_head, args.shape.hdim_v)) {}

    wave::Matrix k_;
    wave::Matrix v_;
    wave::TileLoad<threads, KeyTile> k_load_;
    wave::TileLoad<threads, ValueTile> v_load_;
  };
};

}  // namespace ck::portable
