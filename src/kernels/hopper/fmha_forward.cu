// Attention forward. Blocks are persistent. Spare warps load; each computing warp group owns 64 queries.
//
// A step starts S = Q K^T for one tile of keys and O += P V for the tile before it, and takes the softmax
// of S meanwhile. Steps run on from one tile of queries into the next, so the tensor cores never drain.
#include "kernels/hopper/entries.hpp"
#include "kernels/hopper/fmha_arguments.hpp"
#include "kernels/hopper/for_each_instance.cuh"
#include "kernels/hopper/head.cuh"
#include "kernels/hopper/score_features.cuh"
#include "kernels/hopper/tile_ranges.cuh"
#include "kernels/hopper/tile_softmax.cuh"
#include "tile/warp_group/product.cuh"
#include "tile/warp_group/ring.cuh"

namespace ck::hopper {
namespace {

using namespace tile;
using fmha::Range;

struct Work {
  int batch = 0;
  int head = 0;
  int first_query = 0;
  Range key_tiles;  // empty: the block has finished
};

// The warp groups go through one part of a step in turn, so that one's softmax runs under another's products.
template <int Groups>
class Turns {
 public:
  CK_DEVICE explicit Turns(int group) : group_(group) {
    if (group_ == Groups - 1) pass();
  }
  CK_DEVICE void wait() const { named_barrier_wait(1 + group_, 2 * warp_group_size); }
  CK_DEVICE void pass() const {
    named_barrier_arrive(group_ == Groups - 1 ? 1 : 2 + group_, 2 * warp_group_size);
  }
  CK_DEVICE void close() const {
    if (group_ == 0) wait();
  }

 private:
  int group_;
};

template <class Element, int Instance>
struct Forward {
  static constexpr int head_dim = forward_tilings[Instance].head_dim;
  static constexpr int tile_queries = forward_tilings[Instance].queries;
  static constexpr int tile_keys = forward_tilings[Instance].keys;
  static constexpr int groups = forward_tilings[Instance].warp_groups;
  static constexpr int stages = forward_tilings[Instance].stages;
  static constexpr int threads = block_size(forward_tilings[Instance]);
  static constexpr int warps = groups * warps_per_group;
  static constexpr bool is_general = forward_tilings[Instance].is_general();
  static constexpr bool is_biased = forward_tilings[Instance].scores == Scores::biased;
  // Products from registers spare shared memory's bandwidth, where there are registers to spare.
  static constexpr bool holds_q = groups == 2 && (!is_general || head_dim == 64);
  // With small heads the exponentials take as long as the products, and two groups must not overlap there.
  static constexpr bool takes_turns_at_exp = head_dim == 64 && groups == 2 && !is_general;
  static constexpr int query_stages = is_biased && head_dim > 64 ? 1 : 2;  // what fits

  using KeyTile = SharedTile<Element, tile_keys, head_dim>;

  using BiasTile = SharedTile<Element, rows_per_group, tile_keys>;
  static constexpr int bias_loaders = is_biased ? groups : 0;

  struct Shared {
    SharedTile<Element, tile_queries, head_dim> q[query_stages];
    KeyTile k[stages];
    KeyTile v[stages];
    SharedTile<Element, rows_per_warp, head_dim> staging[warps];
    std::array<BiasTile, bias_loaders> bias;
    Work work[2];
    Ring<query_stages> q_ring;
    Ring<stages> k_ring;
    Ring<stages> v_ring;
    Ring<1> bias_rings[groups];
    Ring<2> work_ring;
  };

  CK_DEVICE static Work work_of(int ticket, const ForwardArguments& args) {
    const auto [count, rank] = args.order.place_of(ticket);
    const Head head = Head::in_order(count, args.shape.batch, args.shape.heads_q,
                                     is_general && args.features.batch_runs_first);
    const int first_query = (args.order.tiles_per_head - 1 - rank) * tile_queries;
    const Range queries{first_query, std::min(first_query + tile_queries, args.shape.seqlen_q)};
    return {head.batch, head.index, first_query,
            tiles_holding<tile_keys>(args.visibility.keys_seen_by(queries), args.shape.seqlen_k)};
  }

  // Last tile first. A work's first tile takes the softmax's slow path, and so does a masked one. Under a
  // causal mask this order makes them the same tile.
  CK_DEVICE static void load_key_tiles(RingWriter<stages>& ring, KeyTile* tiles, const TensorMap& map,
                                       const Work& work, const fmha::Shape& shape) {
    const int head = work.head / shape.group_size();
#pragma unroll 1
    for (int tile = work.key_tiles.end - 1; tile >= work.key_tiles.begin; --tile) {
      ring.load(sizeof(KeyTile), [&](int stage, PhaseBarrier& arrival) {
        load_async(tiles[stage], map, {0, tile * tile_keys, head, work.batch}, arrival);
      });
    }
  }

  // A block's first ticket is its own index. It draws the others from the counter, or in turn without one.
  CK_DEVICE static int next_ticket(int ticket, int* counter) {
    return static_cast<int>(gridDim.x) + (counter != nullptr ? atomicAdd(counter, 1) : ticket);
  }

  CK_DEVICE static void deal_work_and_load_keys(Shared& shared, const ForwardArguments& args) {
    RingWriter works(shared.work_ring);
    RingWriter queries(shared.q_ring);
    RingWriter keys(shared.k_ring);
    for (int ticket = blockIdx.x; ticket < args.order.size(); ticket = next_ticket(ticket, args.tickets)) {
      const Work work = work_of(ticket, args);
      works.write(shared.work, work);
      if constexpr (query_stages == 1)
        prefetch_rows<head_dim>(args.q, {0, work.first_query, work.head, work.batch});
      queries.load(sizeof shared.q[0], [&](int stage, PhaseBarrier& arrival) {
        load_async(shared.q[stage], args.q, {0, work.first_query, work.head, work.batch}, arrival);
      });
      load_key_tiles(keys, shared.k, args.k, work, args.shape);
    }
    works.write(shared.work, Work{});
  }

  CK_DEVICE static void load_values(Shared& shared, const ForwardArguments& args) {
    RingReader<2, true> works(shared.work_ring);
    RingWriter values(shared.v_ring);
    for (Work work = works.take(shared.work); !work.key_tiles.empty(); work = works.take(shared.work)) {
      load_key_tiles(values, shared.v, args.v, work, args.shape);
    }
  }

  CK_DEVICE static void load_bias(Shared& shared, const ForwardArguments& args, int group) {
    RingReader<2, true> works(shared.work_ring);
    RingWriter tiles(shared.bias_rings[group]);
    for (Work work = works.take(shared.work); !work.key_tiles.empty(); work = works.take(shared.work)) {
#pragma unroll 1
      for (int tile = work.key_tiles.end - 1; tile >= work.key_tiles.begin; --tile) {
        const BoxOrigin at = bias_origin(args.features, work.batch, work.head,
                                         work.first_query + (group * rows_per_group), tile * tile_keys);
        prefetch_rows<tile_keys>(args.features.bias_map, at);
        tiles.load(sizeof(BiasTile), [&](int /*stage*/, PhaseBarrier& arrival) {
          load_async(shared.bias[group], args.features.bias_map, at, arrival);
        });
      }
    }
  }

  // One computing warp.
  class Attender {
   public:
    CK_DEVICE Attender(Shared& shared, const ForwardArguments& args, int warp)
        : shared_(shared), args_(args), warp_(warp) {}

    CK_DEVICE void run() {
      take_work();
      take_queries();
      o_.clear();
      first_step();
      // Only a finished product proves that Q has reached the registers.
      if constexpr (holds_q) queries_.release();
      while (true) {
        while (--key_tile_ >= first_key_tile_) {
          step([&](const TileSoftmax::Correction& correction) {
            if (correction.is_needed) o_.scale_rows(correction.factors);
          });
        }
        if constexpr (!holds_q) queries_.release();
        const BoxOrigin finished_rows = rows_;
        const TileSoftmax finished = std::exchange(softmax_, {});
        if (!take_work()) {
          last_step();
          write_output(finished_rows, finished);
          break;
        }
        take_queries();
        step([&](const TileSoftmax::Correction& /*of no output yet*/) {
          if constexpr (holds_q) queries_.release();
          write_output(finished_rows, finished);
        });
      }
      turns_.close();
      await_store_reads();
    }

   private:
    // `settle_output` runs when O holds all tiles before this one.
    template <class Settle>
    CK_DEVICE void step(Settle settle_output) {
      Accumulator<tile_keys> s;
      start_scores(s);
      multiply_add(o_, p_, shared_.v[values_.acquire()].view());
      if constexpr (!takes_turns_at_exp) turns_.pass();
      finish<1>(s);
      keys_.release();
      const TileSoftmax::Correction correction = weigh(s);
      pin_tile(s);
      finish(o_);
      values_.release();
      settle_output(correction);
      if constexpr (takes_turns_at_exp) turns_.pass();
      p_ = round_to<Element>(s);
    }

    CK_DEVICE void first_step() {
      Accumulator<tile_keys> s;
      start_scores(s);
      if constexpr (!takes_turns_at_exp) turns_.pass();
      finish(s);
      keys_.release();
      weigh(s);
      if constexpr (takes_turns_at_exp) turns_.pass();
      p_ = round_to<Element>(s);
    }

    CK_DEVICE void last_step() {
      multiply_add(o_, p_, shared_.v[values_.acquire()].view());
      finish(o_);
    }

    CK_DEVICE void start_scores(Accumulator<tile_keys>& s) {
      const auto k = shared_.k[keys_.acquire()].view();
      if constexpr (!takes_turns_at_exp) turns_.wait();
      multiply(s, q_, transposed(k));
    }

    [[nodiscard]] CK_DEVICE LaneMask visible_scores() const {
      const auto visible_keys = [&](int row) {
        const int query = rows_.row + row_in_warp(row);
        // Features must not read their tensors in the rows past the end.
        return is_general && query >= args_.shape.seqlen_q
                   ? Range{}
                   : args_.visibility.keys_seen_by({query, query + 1});
      };
      return LaneMask::inside(visible_keys, key_tile_ * tile_keys);
    }

    CK_DEVICE TileSoftmax::Correction weigh(Accumulator<tile_keys>& s)
      requires is_general
    {
      const ScoreOrigin at{rows_.row, key_tile_ * tile_keys};
      const bool is_masked = features_.reads_tensors() || !unmasked_tiles_.contains(key_tile_);
      LaneMask visible;
      if (is_masked) {
        visible = visible_scores();
        features_.apply_mask(visible, at);
      }
      features_.to_scores(s, args_.scale_log2, at, visible,
                          [](int /*row*/, int /*column*/, float /*tanh*/) {});
      if constexpr (is_biased) {
        biases_.acquire();
        const auto bias = shared_.bias[warp_ / warps_per_group].view().warp_rows(warp_ % warps_per_group);
        add_bias_tile(s, bias.load());
      }
      if (is_masked) s.fill_outside(visible, fmha::hidden_score);
      const TileSoftmax::Correction correction = softmax_.cover(s, 1, true, [] {});
      // The branch in cover() has waited for the loads of the bias.
      if constexpr (is_biased) biases_.release();
      softmax_.exponentiate(s, correction);
      if (features_.has_dropout()) {
        features_.template for_each_dropped<tile_keys>(at,
                                                       [&](int row, int column) { s.at(row, column) = 0; });
      }
      return correction;
    }

    CK_DEVICE TileSoftmax::Correction weigh(Accumulator<tile_keys>& s)
      requires(!is_general)
    {
      const auto to_scores = [&] {
        s.scale_rows({args_.scale_log2, args_.scale_log2});
        s.fill_outside(visible_scores(), fmha::hidden_score);
      };
      const TileSoftmax::Correction correction =
          softmax_.cover(s, args_.scale_log2, unmasked_tiles_.contains(key_tile_), to_scores);
      if constexpr (takes_turns_at_exp) turns_.wait();
      softmax_.exponentiate(s, correction);
      return correction;
    }

    CK_DEVICE bool take_work() {
      const Work work = uniform_fields(works_.take(shared_.work));
      rows_ = {0, work.first_query + (warp_ * rows_per_warp), work.head, work.batch};
      if constexpr (is_general) features_.enter_head(work.batch, work.head);
      first_key_tile_ = work.key_tiles.begin;
      key_tile_ = work.key_tiles.end - 1;
      unmasked_tiles_ =
          tiles_inside<tile_keys>(args_.visibility.keys_seen_by_all({rows_.row, rows_.row + rows_per_warp}));
      return key_tile_ >= first_key_tile_;
    }

    CK_DEVICE void take_queries() {
      const auto q = shared_.q[queries_.acquire()].view();
      if constexpr (holds_q) {
        q_ = pinned(q.warp_rows(warp_).load());
      } else {
        q_ = q.template rows<rows_per_group>(warp_ / warps_per_group);
      }
    }

    CK_DEVICE void write_output(BoxOrigin rows, const TileSoftmax& softmax) {
      const fmha::Features& features = args_.features.given;
      fmha::OnlineSoftmax whole[rows_per_lane] = {softmax.whole_row(0), softmax.whole_row(1)};
      float factors[rows_per_lane] = {features.dropout.kept_scale, features.dropout.kept_scale};
      if (features.sinks.data != nullptr) {
        static_for<rows_per_lane>(
            [&](int row) { factors[row] *= whole[row].add_sink(features.sinks[rows.head], fast_exp2); });
      }
      o_.scale_rows({factors[0] * whole[0].normalizer(), factors[1] * whole[1].normalizer()});
      reclaim_staging();
      store_async(args_.o, rows, o_, shared_.staging[warp_].view());
      // Two of the four lanes that share two rows write one each.
      const int row = lane_index() % lanes_per_row;
      const int query = rows.row + row_in_warp(row);
      const float lse = row == 0 ? whole[0].lse() : whole[1].lse();
      if (row < rows_per_lane && query < args_.shape.seqlen_q) {
        args_.lse.at(rows.batch, rows.head, query) = lse;
      }
      o_.clear();
    }

    Shared& shared_;
    const ForwardArguments& args_;
    int warp_;
    Turns<groups> turns_{warp_ / warps_per_group};
    RingReader<2> works_{shared_.work_ring};
    RingReader<query_stages> queries_{shared_.q_ring};
    RingReader<stages> keys_{shared_.k_ring};
    RingReader<stages> values_{shared_.v_ring};
    RingReader<1> biases_{shared_.bias_rings[warp_ / warps_per_group]};

    BoxOrigin rows_;  // of this warp's queries
    int key_tile_;
    int first_key_tile_;
    Range unmasked_tiles_;

    std::conditional_t<holds_q, Operand<Element, head_dim>,
                       SharedView<Element, rows_per_group, head_dim, tile_queries * panel_row_bytes>>
        q_;
    Operand<Element, tile_keys> p_;
    Accumulator<head_dim> o_;
    TileSoftmax softmax_;
    ScoreFeatures<Element, false, is_biased> features_{args_.features};
  };
};

template <class Element, int Instance>
__global__ void __launch_bounds__(Forward<Element, Instance>::threads, 1)
    fmha_forward(const __grid_constant__ ForwardArguments args) {
  using Kernel = Forward<Element, Instance>;
  static_assert(sizeof(typename Kernel::Shared) <= max_shared_bytes);
  auto& shared = shared_storage<typename Kernel::Shared>();
  const int warp = warp_index();
  if (threadIdx.x == 0) {
    for (const TensorMap* map : {&args.q, &args.k, &args.v, &args.o}) prefetch_map(*map);
    shared.q_ring.init(Kernel::warps);
    shared.k_ring.init(Kernel::warps);
    shared.v_ring.init(Kernel::warps);
    for (Ring<1>& ring : shared.bias_rings) ring.init(warps_per_group);
    shared.work_ring.init(Kernel::warps + 1 + Kernel::bias_loaders);
    fence_async_readers();
  }
  __syncthreads();
  await_previous_kernel();

  if (warp < warps_per_group) {
    shrink_registers_to<loader_registers(forward_tilings[Instance])>();
    if (warp >= 2 + Kernel::bias_loaders || !elect_one()) return;
    if (warp == 0) {
      Kernel::deal_work_and_load_keys(shared, args);
    } else if (warp == 1) {
      Kernel::load_values(shared, args);
    } else if constexpr (Kernel::is_biased) {
      Kernel::load_bias(shared, args, warp - 2);
    }
  } else {
    grow_registers_to<worker_registers(forward_tilings[Instance])>();
    typename Kernel::Attender(shared, args, warp - warps_per_group).run();
  }
}

}  // namespace

void add_forward_entries(std::vector<Entry>& entries) {
  for_each_instance<forward_tilings.size()>(
      [&]<class Element, int Instance>(Element, DataType dtype, number<Instance>) {
        entries.push_back({kernel_name(forward_job, dtype, forward_tilings[Instance]),
                           reinterpret_cast<const void*>(fmha_forward<Element, Instance>),
                           sizeof(typename Forward<Element, Instance>::Shared)});
      });
}

}  // namespace ck::hopper
