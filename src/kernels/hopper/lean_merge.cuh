// Merges the results of the warps that have shared out a tile's keys, and then those of a cluster's blocks,
// always in the same order.
#pragma once

#include "kernels/hopper/lean_moves.cuh"
#include "kernels/portable/fmha_merged_shares.hpp"
#include "tile/arch/sm90_shared.cuh"

namespace ck::hopper::lean {

using portable::MergedShares;
static_assert(sizeof(MergedShares) == piece_bytes);

// A piece is a chunk of channels of one row. Each block of a cluster finishes a run of a tile's pieces.
template <class Element>
class TileMerge {
 public:
  CK_DEVICE TileMerge(const ForwardArguments& args, const SequenceView& sequence, const TileRows& rows,
                      int count)
      : args_(args), merge_(args.merge), sequence_(sequence), rows_(rows), count_(count) {}

  // Results may be sent to a block once it runs, and has merged those of its last tile. `turn` counts the
  // tiles.
  CK_DEVICE void open_inbox(int turn) const {
    if (args_.cluster.value() == 1) return;
    if (turn == 0 && tile::thread_index() == 0) arrival().init(1);
    tile::await_barriers(args_.cluster.value());
  }

  // Leaves a warp's result in shared memory, where no panel may be in use any more.
  template <class Softmax>
  CK_DEVICE void hand_in(int key_warp, int first_row, Softmax& softmax, Softmax::Output& o) const {
    using Output = Softmax::Output;
    softmax.finish(o, [&](int slot, const fmha::OnlineSoftmax& row) {
      if (tile::lane_column(0) == 0 && first_row + Output::row(slot) < count_)
        tile::store_shared(result_at(key_warp, first_row + Output::row(slot)), Header{row});
      return args_.features.dropout.kept_scale;
    });
    static_for<Output::rows_per_lane>([&](int slot) {
      if (first_row + Output::row(slot) >= count_) return;
      const uint32_t own = sums_at(key_warp, first_row + Output::row(slot), tile::lane_column(0));
      static_for<Output::width, 2>([&](int across, int half) {
        const int channel = (across * tile::fragment_size) + (half * MergedShares::channels);
        const float* const pair = &o.fragments[0][across][(4 * half) + (2 * slot)];
        if (channel < args_.shape.hdim_v)
          tile::store_shared_pair(own + (channel * sizeof(float)), pair[0], pair[1]);
      });
    });
  }

  // `share` is the cluster's, among those that a later launch merges.
  CK_DEVICE void run(int share, int turn) const {
    const int pieces = count_ * merge_.pieces_per_row.value();
    const int blocks = args_.cluster.value();
    tile::sync_block();
    merge_each(
        {0, pieces}, args_.key_warps, merge_.warps_team,
        [&](int key_warp, int piece) {
          const int row = merge_.pieces_per_row.quotient(piece);
          const uint32_t sums = sums_at(key_warp, row, channel_of(piece));
          return MergedShares{std::bit_cast<decltype(MergedShares::sums)>(
                                  tile::load_shared<std::array<tile::Chunk, 2>>(sums)),
                              tile::load_shared<Header>(result_at(key_warp, row)).softmax};
        },
        [&](int piece, MergedShares& merged) {
          if (blocks == 1) return finish(piece, merged, share);
          const uint32_t to = inbox_at(tile::cluster_rank(), merge_.pieces_per_block.remainder(piece));
          const auto chunks = std::bit_cast<std::array<tile::Chunk, piece_bytes / chunk_bytes>>(merged);
          static_for<piece_bytes / chunk_bytes>([&](int i) {
            tile::send_chunk(merge_.pieces_per_block.quotient(piece), to + (i * chunk_bytes), chunks[i],
                             arrival());
          });
        });
    if (blocks == 1) return;
    const int first = tile::cluster_rank() * merge_.pieces_per_block.value();
    const fmha::Range own{first, std::min(first + merge_.pieces_per_block.value(), pieces)};
    if (tile::thread_index() == 0) arrival().arrive_expecting(blocks * std::max(own.size(), 0) * piece_bytes);
    arrival().wait(turn % 2);
    merge_each(
        own, blocks, merge_.blocks_team,
        [&](int block, int piece) { return tile::load_shared<MergedShares>(inbox_at(block, piece - first)); },
        [&](int piece, MergedShares& merged) { finish(piece, merged, share); });
  }

 private:
  using Header = portable::KeySplit::Header;

  [[nodiscard]] CK_DEVICE uint32_t result_at(int key_warp, int row) const {
    return tile::shared_base() + (((key_warp * args_.rows.value()) + row) * merge_.result_pitch);
  }
  [[nodiscard]] CK_DEVICE uint32_t sums_at(int key_warp, int row, int channel) const {
    return result_at(key_warp, row) + sizeof(Header) + (channel * sizeof(float));
  }
  [[nodiscard]] CK_DEVICE uint32_t inbox_at(int sender, int index) const {
    return tile::shared_base() + merge_.inbox_offset +
           (((sender * merge_.pieces_per_block.value()) + index) * piece_bytes);
  }
  [[nodiscard]] CK_DEVICE tile::PhaseBarrier& arrival() const {
    return *reinterpret_cast<tile::PhaseBarrier*>(&tile::shared_storage<std::byte>() + merge_.arrival_offset);
  }
  [[nodiscard]] CK_DEVICE int channel_of(int piece) const {
    return merge_.pieces_per_row.remainder(piece) * MergedShares::channels;
  }

  // Calls then(piece, all that read(part, piece) gave). A team of 2^team_log2 lanes divides a piece's parts.
  template <class Read, class Then>
  CK_DEVICE static void merge_each(fmha::Range pieces, int parts, int team_log2, Read read, Then then) {
    const int team = 1 << team_log2;
    const int member = tile::thread_index() & (team - 1);
    CK_ROLLED
    for (int piece = pieces.begin + (tile::thread_index() >> team_log2); tile::any_lane(piece < pieces.end);
         piece += tile::block_threads() >> team_log2) {
      const int own_parts = piece < pieces.end ? parts : 0;
      MergedShares merged;
      if (member < own_parts) merged = read(member, piece);
      CK_ROLLED
      for (int part = member + team; part < own_parts; part += team) merged.take_in(read(part, piece));
      merged.take_in_team(team);
      if (member == 0 && piece < pieces.end) then(piece, merged);
    }
  }

  CK_DEVICE void finish(int piece, MergedShares& merged, int share) const {
    const int row = merge_.pieces_per_row.quotient(piece);
    const int head = rows_.head(row);
    if (share == 0 && args_.features.sinks.data != nullptr) merged.add_sink(args_.features.sinks[head]);
    if (args_.split.shares.value() > 1) {
      merged.write_share({sequence_, head, rows_.position(row)}, share, channel_of(piece));
    } else {
      merged.write_output<Element>(sequence_, head, rows_.position(row), channel_of(piece));
    }
  }

  const ForwardArguments& args_;
  const MergePlan& merge_;
  const SequenceView& sequence_;
  TileRows rows_;
  int count_;
};

}  // namespace ck::hopper::lean
