// Adds up the splits of a tile that the blocks of one cluster have. They take turns at owning a warp's rows,
// and the others send it their sums. A block then has no other tile, so those can lie over its operands.
#pragma once

#include "kernels/hopper/gemm_pipe.cuh"
#include "tile/arch/sm90_shared.cuh"

namespace ck::hopper {

template <class Pipe>
class ClusterSum {
 public:
  using Sums = tile::Accumulator<Pipe::tile_columns>;

  CK_DEVICE ClusterSum(Pipe& pipe, const GemmArguments& args, int warp)
      : arrival_(pipe.sums_arrivals[warp]),
        sharers_(args.sharers.value()),
        team_size_(args.team_size),
        owner_(args.sharers.remainder(warp)),
        inbox_(pipe.a[0].view().address + (args.sharers.quotient(warp) * (sharers_ - 1) * warp_bytes) +
               (tile::lane_index() * run_bytes)) {}

  // All computing warps of the cluster call it. Tells whether this one now has the whole sums of its rows.
  CK_DEVICE bool gather(Sums& sums, const GemmWork& work) const {
    const int behind = team_size_.quotient(tile::cluster_rank()) - owner_;
    if (tile::lane_index() == 0) arrival_.init(1);
    tile::sync_warp();
    tile::publish_barriers();
    tile::await_cluster();
    if (work.rows.empty()) return false;
    if (behind != 0) {
      send(sums, behind < 0 ? behind + sharers_ : behind);
      return false;
    }
    if (tile::lane_index() == 0) arrival_.arrive_expecting((sharers_ - 1) * warp_bytes);
    arrival_.wait(0);
#pragma unroll 1
    for (int other = 0; other < sharers_ - 1; ++other) add(sums, inbox_ + (other * warp_bytes));
    return true;
  }

 private:
  // A lane's four sums in eight columns.
  static constexpr int run_columns = 8;
  static constexpr int run_bytes = 4 * sizeof(float);
  static constexpr int runs = Pipe::tile_columns / run_columns;
  static constexpr int warp_bytes = runs * tile::warp_size * run_bytes;

  static constexpr bool has_room() {
    constexpr GemmTiling tiling{Pipe::tile_rows, Pipe::tile_columns, Pipe::stages};
    for (int sharers = 2; sharers <= largest_cluster; ++sharers) {
      if (tiling.most_received_sums(sharers) * sizeof(float) > sizeof(Pipe::a) + sizeof(Pipe::b))
        return false;
    }
    return true;
  }
  static_assert(has_room());

  CK_DEVICE void send(const Sums& sums, int turn) const {
    const int rank = (owner_ * team_size_.value()) + team_size_.remainder(tile::cluster_rank());
    const uint32_t to = tile::address_in_block(inbox_ + ((turn - 1) * warp_bytes), rank);
    const uint32_t arrival = tile::address_in_block(arrival_.address(), rank);
    static_for<runs>([&](int run) {
      tile::send_four(to + (run * tile::warp_size * run_bytes), &sums.registers[4 * run], arrival);
    });
  }

  CK_DEVICE static void add(Sums& sums, uint32_t from) {
    static_for<runs>([&](int run) {
      const auto terms = std::bit_cast<std::array<float, 4>>(
          tile::load_shared_chunk(from + (run * tile::warp_size * run_bytes)));
      static_for<4>([&](int i) { sums.registers[(4 * run) + i] += terms[i]; });
    });
  }

  tile::PhaseBarrier& arrival_;
  int sharers_;
  const FastDivisor& team_size_;
  int owner_;
  uint32_t inbox_;
};

}  // namespace ck::hopper
