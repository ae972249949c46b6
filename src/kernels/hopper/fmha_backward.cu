// Attention backward. Blocks are persistent. A block keeps one tile of keys and values, and streams the
// queries of all heads in their group past it. Each computing warp group owns 64 of the keys.
//
// S and dP are computed transposed, so that P and dS feed dV and dK straight from registers. dS also goes
// through shared memory, for dQ, which the copy engine adds to sums in the workspace.
#include "kernels/hopper/entries.hpp"
#include "kernels/hopper/persistent.cuh"
#include "kernels/hopper/query_rows.cuh"
#include "tile/warp_group/product.cuh"
#include "tile/warp_group/ring.cuh"

#ifndef X_EARLY
#define X_EARLY 1
#endif
#ifndef X_ORDER
#define X_ORDER 0
#endif
#ifndef X_REGS
#define X_REGS 240
#endif
#ifndef X_NODQ
#define X_NODQ 0
#endif

namespace ck::hopper {
namespace {

using namespace tile;
using fmha::Range;

struct Work {
  int batch = 0;
  int key_head = 0;
  int first_key = 0;
  Range query_tiles;  // empty: the block has finished
};

template <class Element, int Instance>
struct Backward {
  static constexpr int head_dim = backward_tilings[Instance].head_dim;
  static constexpr int tile_queries = backward_tilings[Instance].queries;
  static constexpr int tile_keys = backward_tilings[Instance].keys;
  static constexpr int groups = backward_tilings[Instance].warp_groups;
  static constexpr int stages = backward_tilings[Instance].stages;
  static constexpr int key_stages = stages == 2 ? 2 : 1;
  static constexpr int threads = block_size(backward_tilings[Instance]);
  static constexpr int warps = groups * warps_per_group;
  static constexpr int dq_panels = head_dim / panel_columns;
  static constexpr bool early_dv = (head_dim == 128 && X_EARLY) || X_EARLY == 2;
  static_assert(dq_panels * (tile_queries / rows_per_group) == groups, "each group computes 64 x 64 of dQ");

  using QueryTile = SharedTile<Element, tile_queries, head_dim>;
  using KeyTile = SharedTile<Element, tile_keys, head_dim>;

  struct alignas(128) Statistics {
    float reference[tile_queries];
    float row_dot[tile_queries];
  };

  struct alignas(1024) Staging {
    float dq[rows_per_warp][panel_columns];
  };

  struct Shared {
    KeyTile k[key_stages];
    KeyTile v;
    QueryTile q[stages];
    QueryTile d_o[stages];
    SharedTile<Element, tile_keys, tile_queries> ds[2];
    Staging staging[warps];
    Statistics statistics[stages];
    Work work[2];
    Ring<key_stages> k_ring;
    Ring<1> v_ring;
    Ring<stages> query_ring;
    Ring<2> work_ring;
  };

  CK_DEVICE static Work work_of(int ticket, const BackwardArguments& args) {
    const auto [head, rank] = args.order.place_of(ticket);
    const int first_key = rank * tile_keys;
    const Range queries = args.visibility.queries_seeing({first_key, first_key + tile_keys});
    return {head / args.shape.heads_k, head % args.shape.heads_k, first_key,
            tiles_holding<tile_queries>(queries, args.shape.seqlen_q)};
  }

  // Calls f(head, tile, is_last) for each tile of queries that the work's keys meet.
  template <class Function>
  CK_DEVICE static void for_each_query_tile(const Work& work, int group_size, Function f) {
    int head = work.key_head * group_size;
    int tile = work.query_tiles.begin;
    const int last_head = head + group_size - 1;
    while (true) {
      const bool ends_head = tile == work.query_tiles.end - 1;
      const bool is_last = ends_head && head == last_head;
      f(head, tile, is_last);
      if (is_last) return;
      head += ends_head ? 1 : 0;
      tile = ends_head ? work.query_tiles.begin : tile + 1;
    }
  }

  CK_DEVICE static void deal_work_and_load(Shared& shared, const BackwardArguments& args) {
    RingWriter works(shared.work_ring);
    RingWriter keys(shared.k_ring);
    RingWriter values(shared.v_ring);
    RingWriter queries(shared.query_ring);
    for (int ticket = blockIdx.x; ticket < args.order.size(); ticket = next_ticket(ticket, args.tickets)) {
      const Work work = work_of(ticket, args);
      works.write(shared.work, work);
      const BoxOrigin key_rows{0, work.first_key, work.key_head, work.batch};
      const auto load_keys = [&] {
        keys.load(sizeof(KeyTile), [&](int stage, PhaseBarrier& arrival) {
          load_async(shared.k[stage], args.k, key_rows, arrival);
        });
      };
      static_for<dq_panels>([&](int panel) {
        prefetch_box(args.v, {panel * 64, key_rows.row, key_rows.head, key_rows.batch});
      });
      if (key_stages == 2)
        load_keys();
      else
        static_for<dq_panels>([&](int panel) {
          prefetch_box(args.k, {panel * 64, key_rows.row, key_rows.head, key_rows.batch});
        });
      bool is_first = true;
      for_each_query_tile(work, args.shape.group_size(), [&](int head, int tile, bool /*is_last*/) {
        queries.load((2 * sizeof(QueryTile)) + sizeof(Statistics), [&](int stage, PhaseBarrier& arrival) {
          const BoxOrigin rows{0, tile * tile_queries, head, work.batch};
          load_async(shared.q[stage], args.q, rows, arrival);
          load_async(shared.d_o[stage], args.d_o, rows, arrival);
          load_box(shared_address(&shared.statistics[stage]), args.statistics,
                   {rows.row, 0, head, work.batch}, arrival);
        });
        // V's one buffer is the last to come free, so the first queries don't wait behind it.
        if (!std::exchange(is_first, false)) return;
        values.load(sizeof(KeyTile), [&](int /*stage*/, PhaseBarrier& arrival) {
          load_async(shared.v, args.v, key_rows, arrival);
        });
        if (key_stages == 1) load_keys();
      });
    }
    works.write(shared.work, Work{});
  }

  // One computing warp.
  class Differentiator {
   public:
    CK_DEVICE Differentiator(Shared& shared, const BackwardArguments& args, int warp)
        : shared_(shared), args_(args), warp_(warp) {}

    CK_DEVICE void run() {
      while (take_work()) {
        dk_.clear();
        dv_.clear();
        k_ = shared_.k[keys_.acquire()].view();
        values_.acquire();
        for_each_query_tile(work_, args_.shape.group_size(),
                            [&](int head, int tile, bool is_last) { step(head, tile, is_last); });
        keys_.release();
        write_key_gradients();
      }
      await_store_reads();
    }

   private:
    using Scores = Accumulator<tile_queries>;

    CK_DEVICE void step(int head, int tile, bool is_last) {
      const int stage = queries_.acquire();
      const auto q = shared_.q[stage].view();
      const auto d_o = shared_.d_o[stage].view();
      const auto ds_shared = shared_.ds[ds_stage_].view();
      ds_stage_ ^= 1;

      Scores p;
      Scores dp;
      multiply(p, k_.template rows<rows_per_group>(group()), transposed(q));
      multiply(dp, shared_.v.view().template rows<rows_per_group>(group()), transposed(d_o));
      finish<1>(p);
      to_probabilities(p, shared_.statistics[stage], tile);
      Operand<Element, tile_queries> p16;
      if constexpr (early_dv) {
        p16 = round_to<Element>(p);
        pin_tile(p16);
        multiply_add(dv_, p16, d_o);
        finish<1>(dp);
      } else {
        finish(dp, p);
      }
      if (is_last) values_.release();
      for_each_column_pair(shared_.statistics[stage].row_dot, [&](int row, int column, float row_dot) {
        dp.at(row, column) = fmha::score_gradient(p.at(row, column), dp.at(row, column), row_dot);
      });
      auto ds = round_to<Element>(dp);
      if constexpr (!early_dv) {
        p16 = round_to<Element>(p);
        pin_tile(p16);
      }
      if (std::exchange(ds_is_staging_, false)) reclaim_staging();
      store(ds_shared.template rows<rows_per_warp>(warp_), ds);
      fence_async_readers();
      if constexpr (!early_dv) multiply_add(dv_, p16, d_o);

      Accumulator<panel_columns> dq;
      if constexpr (X_ORDER == 0) {
        sync_groups();
        multiply(dq, transposed(ds_shared.panel(dq_rows())), k_.panel(dq_panel()));
        multiply_add(dk_, ds, q);
        finish<1>(dq, dv_);
        add_to_sums(dq, head, tile);
        finish(dk_);
        queries_.release();
      } else {
        multiply_add(dk_, ds, q);
        sync_groups();
        multiply(dq, transposed(ds_shared.panel(dq_rows())), k_.panel(dq_panel()));
        finish<1>(dk_, dv_);
        queries_.release();
        finish(dq);
        add_to_sums(dq, head, tile);
      }
    }

    // Calls f(row, column, statistic of the column's query) for each of this lane's scores.
    template <class Function>
    CK_DEVICE static void for_each_column_pair(const float* statistics, Function f) {
      static_for<Scores::columns_per_lane / 2>([&](int pair) {
        const float2 both = *reinterpret_cast<const float2*>(&statistics[column_in_warp(2 * pair)]);
        static_for<rows_per_lane>([&](int row) {
          f(row, 2 * pair, both.x);
          f(row, (2 * pair) + 1, both.y);
        });
      });
    }

    CK_DEVICE void to_probabilities(Scores& products, const Statistics& statistics, int tile) const {
      for_each_column_pair(statistics.reference, [&](int row, int column, float reference) {
        products.at(row, column) = fast_exp2(fmaf(products.at(row, column), args_.scale_log2, -reference));
      });
      if (unmasked_tiles_.contains(tile)) return;
      const auto seeing_queries = [&](int row) {
        const int key = first_key() + row_in_warp(row);
        return args_.visibility.queries_seeing({key, key + 1});
      };
      products.fill_outside(seeing_queries, tile * tile_queries, 0);
    }

    CK_DEVICE void add_to_sums(Accumulator<panel_columns>& dq, int head, int tile) {
      reclaim_staging();
      const uint32_t staging = shared_address(&shared_.staging[warp_]);
      const uint32_t first =
          staging + (sizeof(float) * ((row_in_warp(0) * panel_columns) + dq_sums_column(row_in_warp(0), 0) +
                                      column_in_warp(0)));
      static_for<panel_columns / 8, rows_per_lane>([&](int run, int row) {
        const uint32_t address =
            (first ^ (run % 4 * 32)) + (run / 4 * 128) + (row * 8 * sizeof(float) * panel_columns);
        store_shared_pair(address, dq.at(row, 2 * run), dq.at(row, (2 * run) + 1));
      });
      send_staged([&] {
        const int query =
            (tile * tile_queries) + (dq_rows() * rows_per_group) + (warp_ % warps_per_group * rows_per_warp);
        const int rows = std::min(args_.shape.seqlen_q - query, int{rows_per_warp});
        if (rows <= 0 || X_NODQ) return;
        add_floats(dq_sums_row<head_dim>(args_.state, args_.shape, (work_.batch * args_.shape.heads_q) + head,
                                         dq_panel(), query),
                   staging, rows * sizeof(float) * panel_columns);
      });
    }

    // dV is staged in the rows of dS that only this warp writes, and dK where it stages dQ.
    CK_DEVICE void write_key_gradients() {
      const BoxOrigin rows{0, first_key(), work_.key_head, work_.batch};
      const SharedView<Element, tile_keys, head_dim> ds_as_keys{shared_address(shared_.ds)};
      sync_groups();
      store_async(args_.dv, rows, dv_, ds_as_keys.template rows<rows_per_warp>(warp_));
      ds_is_staging_ = true;
      dk_.scale_rows({args_.scale, args_.scale});
      await_store_reads<1>();
      sync_warp();
      store_async(args_.dk, rows, dk_,
                  SharedView<Element, rows_per_warp, head_dim>{shared_address(&shared_.staging[warp_])});
    }

    CK_DEVICE bool take_work() {
      const Work work = works_.take(shared_.work);
      work_ = {uniform(work.batch),
               uniform(work.key_head),
               uniform(work.first_key),
               {uniform(work.query_tiles.begin), uniform(work.query_tiles.end)}};
      unmasked_tiles_ = tiles_inside<tile_queries>(
          args_.visibility.queries_seeing_all({first_key(), first_key() + rows_per_warp}));
      return !work_.query_tiles.empty();
    }

    CK_DEVICE static void sync_groups() { named_barrier_wait(1, groups * warp_group_size); }
    [[nodiscard]] CK_DEVICE int group() const { return warp_ / warps_per_group; }
    [[nodiscard]] CK_DEVICE int first_key() const { return work_.first_key + (warp_ * rows_per_warp); }
    [[nodiscard]] CK_DEVICE int dq_panel() const { return group() % dq_panels; }
    [[nodiscard]] CK_DEVICE int dq_rows() const { return group() / dq_panels; }

    Shared& shared_;
    const BackwardArguments& args_;
    unsigned warp_;
    RingReader<2> works_{shared_.work_ring};
    RingReader<key_stages> keys_{shared_.k_ring};
    RingReader<1> values_{shared_.v_ring};
    RingReader<stages> queries_{shared_.query_ring};
    int ds_stage_ = 0;
    bool ds_is_staging_ = false;

    Work work_;
    Range unmasked_tiles_;
    SharedView<Element, tile_keys, head_dim> k_;
    Accumulator<head_dim> dk_;
    Accumulator<head_dim> dv_;
  };
};

template <class Element, int Instance>
__global__ void __launch_bounds__(Backward<Element, Instance>::threads, 1)
    fmha_backward(const __grid_constant__ BackwardArguments args) {
  using Kernel = Backward<Element, Instance>;
  auto& shared = shared_storage<typename Kernel::Shared>();
  const int warp = warp_index();
  if (threadIdx.x == 0) {
    for (const TensorMap* map : {&args.k, &args.q, &args.d_o, &args.statistics, &args.v}) prefetch_map(*map);
    shared.k_ring.init(Kernel::warps);
    shared.v_ring.init(Kernel::warps);
    shared.query_ring.init(Kernel::warps);
    shared.work_ring.init(Kernel::warps);
    fence_async_readers();
  }
  __syncthreads();
  await_previous_kernel();

  if (warp < warps_per_group) {
    shrink_registers_to<504 - (2 * X_REGS)>();
    if (warp == 0 && elect_one()) Kernel::deal_work_and_load(shared, args);
  } else {
    grow_registers_to<X_REGS>();
    typename Kernel::Differentiator(shared, args, warp - warps_per_group).run();
  }
}

}  // namespace

void add_backward_entries(std::vector<Entry>& entries) {
  for_each_instance<backward_tilings.size()>(
      [&]<class Element, int Instance>(Element, DataType dtype, number<Instance>) {
        entries.push_back({kernel_name(backward_job, dtype, backward_tilings[Instance]),
                           reinterpret_cast<const void*>(fmha_backward<Element, Instance>),
                           sizeof(typename Backward<Element, Instance>::Shared)});
      });
}

}  // namespace ck::hopper
