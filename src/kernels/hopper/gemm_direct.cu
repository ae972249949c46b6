// GEMM in all its forms. A cluster has one tile, and its blocks share out K.
#include "kernels/hopper/gemm_box_shares.cuh"
#include "kernels/hopper/gemm_direct.hpp"
#include "kernels/hopper/gemm_row_writer.cuh"
#include "kernels/portable/gemm_work.hpp"
#include "tile/arch/sm90_cluster.cuh"
#include "tile/arch/sm90_shared.cuh"
#include "tile/element_types.hpp"
#include "tile/warp_group/product.cuh"

namespace ck::hopper::direct_gemm {
namespace {

using namespace tile;

// A warp's sums, in the order of its registers. Each eight columns turn the rows over, which spreads a row
// over the banks.
template <int Columns>
struct StagedSums {
  float octets[rows_per_lane][Columns / 8][8][8];

  // Calls store(offset, low, high) for each pair of this lane's.
  template <class Store>
  CK_DEVICE static void for_each_pair(Accumulator<Columns>& sums, Store store) {
    const uint32_t own = lane_index() * sizeof(float2);
    static_for<rows_per_lane, Columns / 8>([&](int row, int octet) {
      store((own ^ (octet % 4 * sizeof octets[0][0][0])) + (row * sizeof octets[0]) +
                (octet * sizeof octets[0][0]),
            sums.at(row, 2 * octet), sums.at(row, (2 * octet) + 1));
    });
  }

  // Of the row `first + row`, where `first` is a multiple of 4, and the `across`th column of a lane.
  CK_DEVICE static uint32_t offset_of(uint32_t first, uint32_t row, int across) {
    const uint32_t lane = lane_index();
    const uint32_t octet = lane / 8;
    return (first / 8 * sizeof octets[0]) + (((4 * across) + octet) * sizeof octets[0][0]) +
           (((first % 8) + (row ^ octet)) * sizeof octets[0][0][0]) + (lane % 8 * sizeof(float));
  }
};

template <int Instance>
class Block {
 public:
  static constexpr int side = tilings[Instance].side;
  static constexpr int groups = side / rows_per_group;
  static constexpr int threads = tilings[Instance].block_size();
  static constexpr int blocks_per_unit = tilings[Instance].blocks_per_unit;
  static constexpr bool is_fp32 = tilings[Instance].dtype == DataType::fp32;

  using Element = ElementOf<tilings[Instance].dtype>;
  using Factor = std::conditional_t<is_fp32, bf16, Element>;
  using BoxShare = std::conditional_t<is_fp32, FloatShare, NarrowShare>;
  using Sums = Accumulator<side>;
  using Staged = StagedSums<side>;
  static constexpr int written_rows = 4;
  using Writer = RowWriter<Element, written_rows, side / warp_size>;
  using Term = SharedTile<Factor, side, step_depth>;
  struct Stage {
    Term a[BoxShare::terms];
    Term b[BoxShare::terms];
  };
  union Shared {
    Stage ring[groups];
    Staged warp_sums[(groups * warps_per_group) + largest_cluster - 1];
  };

  CK_DEVICE explicit Block(const portable::GemmWork& work) : work_(work) {}

  CK_DEVICE void run() {
    const int tile = cluster_index() + static_cast<int>(blockIdx.z * portable::tiles_per_layer);
    await_previous_kernel();
    if (tile >= work_.grid.count) return;
    const portable::TileGrid grid{{side, side}, work_.grid.count, work_.grid.first_tiles};
    portable::TilePlace place = grid.find(work_.products, tile);
    Sums sums{};
    TilePasses passes;
    Range own_rows;
#pragma unroll 1
    do {
      // Else all that follows from the place would be held in registers for the next pass.
      if constexpr (is_fp32) place = {uniform(place.product), uniform(place.row), uniform(place.column)};
      const gemm::Product product = work_.products.product(place.product);
      if (place.row >= product.m) return;
      const Range rows{place.row, std::min(place.row + side, product.m)};
      const Range columns{place.column, std::min(place.column + side, product.n)};
      const int splits = work_.splits * sharers_;
      const Range depth = splits == 1 ? Range{0, product.k}
                                      : gemm::split_range(product.k, step_depth, splits,
                                                          (split() * sharers_) + cluster_rank());
      own_rows = rows.part(warp_, rows_per_warp);
      BoxShare a(product.a, rows.part(group(), rows_per_group), depth);
      BoxShare b(product.b.transposed(), columns.part(group(), rows_per_group), depth);
      sum_up(sums, a, b, depth.size(), rows.size() > group() * rows_per_group, passes);
      if constexpr (is_fp32)
        passes.advance(sums, a.extremes(), b.extremes(), own_rows.size(), columns.size(), depth.size());
    } while (!passes.is_first());
    finish_sums(sums, place, own_rows);
  }

 private:
  static constexpr int slice_depth = 16;

  CK_DEVICE static int split() { return static_cast<int>(blockIdx.y); }
  CK_DEVICE static Shared& shared() { return shared_storage<Shared>(); }
  [[nodiscard]] CK_DEVICE int group() const { return groups > 1 ? warp_ / warps_per_group : 0; }

  // Between two barriers, the first warp group multiplies and then stores, and a second does the reverse.
  // So both have multiplied a stage before the barrier after which either fills it again.
  CK_DEVICE void sum_up(Sums& sums, BoxShare& a, BoxShare& b, int depth, bool has_rows,
                        const TilePasses& passes) const {
    const auto steps = static_cast<int>(ceil_div<uint32_t>(depth, step_depth));
    const auto exists = [&](int step) { return step >= 0 && step < steps; };
#pragma unroll 1
    for (int step = -1; step < steps + group(); ++step) {
      if (exists(step)) {
        if (groups == 1 && step > 0) sync_groups();
        fill(shared().ring[step & (groups - 1)], a, b, passes);
      }
      if (exists(step + 1)) {
        a.load();
        b.load();
      }
      if (exists(step) && group() == 0) sync_groups();
      if (const int ready = step - group(); ready >= 0 && has_rows) {
        add_step(sums, shared().ring[ready & (groups - 1)],
                 std::min(depth - (ready * step_depth), int{step_depth}),
                 (a.sums_across_lines() ? 2 : 0) + (b.sums_across_lines() ? 1 : 0), passes.weight());
      }
      if (exists(step) && group() == 1) sync_groups();
    }
  }

  CK_DEVICE static void sync_groups() { sync_block_from_anywhere(); }

  CK_DEVICE void fill(const Stage& stage, BoxShare& a, BoxShare& b, const TilePasses& passes) const {
    if constexpr (is_fp32) {
      if (!passes.is_first()) [[unlikely]] {
        a.sift(passes.sieve_of_a());
        b.sift(passes.sieve_of_b());
      }
    }
    a.store(stage.a[0].view().address + (group() * panel_bytes), sizeof(Term));
    b.store(stage.b[0].view().address + (group() * panel_bytes), sizeof(Term));
    fence_async_readers();
  }

  // The matrix instruction has the layouts in its encoding, so each pair of them has code of its own.
  CK_DEVICE void add_step(Sums& sums, const Stage& stage, int depth, int layouts, float weight) const {
    // The tensor cores round toward zero, which a long sum of fp32 would show.
    Sums own{};
    static_for<2, 2>([&]<int A, int B>(number<A>, number<B>) {
      if (layouts == (2 * A) + B) multiply<A == 1, B == 1>(is_fp32 ? own : sums, stage, depth);
    });
    if constexpr (is_fp32)
      static_for<side / 2>(
          [&](int i) { sums.registers[i] = fmaf(weight, own.registers[i], sums.registers[i]); });
  }

  template <bool ASumsAcrossLines, bool BSumsAcrossLines>
  CK_DEVICE void multiply(Sums& sums, const Stage& stage, int depth) const {
    const uint32_t a = descriptor_start(stage.a[0].view().address + (group() * panel_bytes));
    const uint32_t b = descriptor_start(stage.b[0].view().address);
    const auto add = [&](int first, int a_term, int b_term) {
      wgmma<Factor, side, true>(sums.registers, slice<ASumsAcrossLines>(a, a_term, first),
                                slice<BSumsAcrossLines>(b, b_term, first));
    };
    const auto for_each_slice = [&](auto f) {
#pragma unroll 1
      for (int first = 0; first < depth; first += slice_depth) {
        pin_tile(sums);
        begin_products();
        f(first);
        commit_products();
      }
    };
    // The small products come first. The three that are left out are below the last bit of the largest.
    if constexpr (is_fp32) {
      for_each_slice([&](int first) {
        add(first, 2, 0);
        add(first, 0, 2);
        add(first, 1, 1);
        add(first, 1, 0);
        add(first, 0, 1);
      });
    }
    for_each_slice([&](int first) { add(first, 0, 0); });
    finish(sums);
  }

  // Of one term, from this depth on.
  template <bool SumsAcrossLines>
  CK_DEVICE static auto slice(uint32_t start, int term, uint32_t depth) {
    constexpr uint32_t bytes_per_slice = slice_depth * (SumsAcrossLines ? panel_row_bytes : sizeof(Factor));
    return MatrixDescriptor<SumsAcrossLines, panel_bytes>{start + (term * uint32_t{sizeof(Term) / 16}) +
                                                          (depth / slice_depth * (bytes_per_slice / 16))};
  }

  // The sharers take turns at adding up a warp's sums.
  CK_DEVICE void finish_sums(Sums& sums, const portable::TilePlace& place, Range rows) const {
    Writer writer(work_, place.product, rows, place.column + lane_index());
    const int owner = sharers_ > 1 ? warp_ % sharers_ : 0;
    const uint32_t slots = shared_address(&shared().warp_sums[warp_ - owner]);
    if (sharers_ > 1) {
      const uint32_t to = address_in_block(slots + (cluster_rank() * sizeof(Staged)), owner);
      await_cluster();
      if (!rows.empty())
        Staged::for_each_pair(sums, [&](uint32_t offset, float low, float high) {
          store_pair_in_cluster(to + offset, low, high);
        });
      sync_cluster();
      if (owner != cluster_rank()) return;
    } else {
      if (!is_fp32) __syncthreads();
      Staged::for_each_pair(sums, [&](uint32_t offset, float low, float high) {
        store_shared_pair(slots + offset, low, high);
      });
      sync_warp();
    }
#pragma unroll 1
    for (int first = 0; first < rows.size(); first += written_rows) {
      typename Writer::Values values;
      const auto for_each_staged = [&](int sharer, auto f) {
        static_for<written_rows, side / warp_size>([&](int row, int across) {
          f(values[(row * side / warp_size) + across],
            load_shared<float>(slots + (sharer * sizeof(Staged)) + Staged::offset_of(first, row, across)));
        });
      };
      for_each_staged(0, [](float& value, float sum) { value = sum; });
#pragma unroll 1
      for (int sharer = 1; sharer < sharers_; ++sharer)
        for_each_staged(sharer, [](float& value, float sum) { value += sum; });
      writer.write(values, written_rows);
    }
  }

  const portable::GemmWork& work_;
  int sharers_ = cluster_size();  // of this split of the tile
  int warp_ = warp_index();
};

template <int Instance>
__global__ void __launch_bounds__(Block<Instance>::threads, Block<Instance>::blocks_per_unit)
    gemm_direct(const __grid_constant__ portable::GemmWork work) {
  Block<Instance>(work).run();
}

}  // namespace

void add_entries(std::vector<Entry>& entries) {
  static_for<tilings.size()>([&]<int Instance>(number<Instance>) {
    entries.push_back({tilings[Instance].name(gemm_job), reinterpret_cast<const void*>(gemm_direct<Instance>),
                       sizeof(typename Block<Instance>::Shared)});
  });
}

}  // namespace ck::hopper::direct_gemm
