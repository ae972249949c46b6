// GEMM in all its forms. A cluster has one tile, and its blocks and their warps share out K.
#include "kernels/hopper/architecture.hpp"
#include "kernels/hopper/gemm_row_writer.cuh"
#include "kernels/hopper/gemm_thin.hpp"
#include "kernels/hopper/gemm_thin_mail.cuh"
#include "kernels/hopper/gemm_thin_patches.cuh"
#include "tile/element_types.hpp"

namespace ck::hopper::thin_gemm {
namespace {

using namespace tile;

template <int Instance>
class Block {
 public:
  static constexpr int blocks_per_unit = patchings[Instance].warps_per_unit / most_warps;

  CK_DEVICE explicit Block(const Arguments& args) : args_(args) {}

  CK_DEVICE void run() const {
    Job job;
    if (!find(job)) return;
    const auto rows_from = [](int first, const Box& box, const Source& source) {
      return Range{first, std::min(first + box.rows, source.rows)};
    };
    const Range thin_rows = rows_from(job.first_thin, args_.thin, job.sources.thin);
    const Range wide_rows = rows_from(job.first_wide, args_.wide, job.sources.wide);
    const Range depth = own_depth(job.sources.k);
    Loaders loaders{{args_.thin, job.sources.thin, thin_rows, depth.begin},
                    {args_.wide, job.sources.wide, wide_rows, depth.begin},
                    depth.size()};
    await_previous_kernel();
#pragma unroll 1
    for (int stage = 0; stage < stages - 1; ++stage) load_step(loaders, stage);

    // Small patches have the registers to get ready while they wait.
    const Range rows = is_turned() ? wide_rows : thin_rows;
    const int column = (is_turned() ? job.first_thin : job.first_wide) + own_column();
    const auto make_writer = [&] {
      return Writer(args_.work, job.product, {rows.begin + own_row(), rows.end}, column);
    };
    const auto sum_and_store = [&] { sum_up(loaders, thin_rows.size(), wide_rows.size(), depth.size()); };
    const auto count_passes = [&] { return passes_over(rows.size() - uniform(own_row())); };
    Mail mail;
    if constexpr (is_large) {
      sum_and_store();
      write(make_writer(), count_passes(), mail);
    } else {
      const Writer writer = make_writer();
      const int passes = count_passes();
      if (has_sharers()) mail.open(args_.sharers, warp_, passes, passes_over(tile_rows()));
      sum_and_store();
      if (has_sharers() && !send(mail, passes)) return;
      write(writer, passes, mail);
    }
  }

 private:
  static constexpr int patch_thin = patchings[Instance].thin;
  static constexpr int patch_wide = patchings[Instance].wide();
  static constexpr int run_length = patchings[Instance].run();
  static constexpr bool is_large = patchings[Instance].is_large();

  using Element = ElementOf<patchings[Instance].dtype>;
  using Sums = Patch<Element, patch_thin>;
  using Writer = RowWriter<Element, run_length, 1>;
  using Run = Writer::Values;

  struct Job {
    int product;
    int first_thin;  // these two of the tile's rows
    int first_wide;
    Sources sources;
  };

  struct Loaders {
    LineLoader<Element, Sums::slice_depth, false> thin;
    LineLoader<Element, Sums::slice_depth, !is_large> wide;
    int depth_left;
  };

  [[nodiscard]] CK_DEVICE bool is_turned() const { return !is_large && args_.is_turned; }
  [[nodiscard]] CK_DEVICE bool has_sharers() const { return !is_large && args_.sharers.value() > 1; }
  [[nodiscard]] CK_DEVICE int tile_rows() const { return is_turned() ? args_.wide.rows : args_.thin.rows; }
  [[nodiscard]] CK_DEVICE int layers() const {
    return static_cast<int>(blockDim.x / warp_size >> args_.patches_log2);
  }
  [[nodiscard]] CK_DEVICE int own_layer() const { return warp_ >> args_.patches_log2; }

  // Says whether this cluster's tile has any rows.
  CK_DEVICE bool find(Job& job) const {
    const int tile = cluster_index() + static_cast<int>(blockIdx.z * portable::tiles_per_layer);
    if (tile >= args_.tiles) return false;
    if (args_.is_batched) [[likely]] {
      const int line = args_.thin_tiles.quotient(tile);
      job = {args_.wide_tiles.quotient(line), args_.thin_tiles.remainder(tile) * args_.thin.rows,
             args_.wide_tiles.remainder(line) * args_.wide.rows, args_.first};
      job.sources.thin.data += job.product * args_.thin_batch_step;
      job.sources.wide.data += job.product * args_.wide_batch_step;
      return true;
    }
    await_previous_kernel();  // which may have written the offsets or the table
    const portable::TilePlace place = args_.work.grid.find(args_.work.products, tile);
    const gemm::Product product = args_.work.products.product(place.product);
    job = {place.product, is_turned() ? place.column : place.row, is_turned() ? place.row : place.column,
           Sources::of(product, is_turned(), sizeof(Element))};
    return uniform(place.row < product.m ? 1 : 0) != 0;
  }

  [[nodiscard]] CK_DEVICE Range own_depth(int k) const {
    const int length = part_step * args_.parts.parts_of(static_cast<int>(ceil_div<uint32_t>(k, part_step)));
    return Range{0, k}.part((static_cast<int>(blockIdx.y) * cluster_size()) + cluster_rank(), length);
  }

  CK_DEVICE void load_step(Loaders& loaders, int stage) const {
    if (loaders.depth_left > 0) {
      const int depth = std::min(loaders.depth_left, args_.step_depth);
      loaders.wide.load(stage * args_.stage_bytes, depth, loaders.depth_left);
      loaders.thin.load(stage * args_.stage_bytes, depth, loaders.depth_left);
      loaders.depth_left -= depth;
    }
    commit_copies();
  }

  // Each layer of warps leaves a tile of sums in shared memory, column by column.
  CK_DEVICE void sum_up(Loaders& loaders, int thin_rows, int wide_rows, int depth) const {
    const int patch = warp_ - (own_layer() << args_.patches_log2);
    const int first_thin = (patch >> args_.wide_warps_log2) * patch_thin;
    const int first_wide = (patch * patch_wide) & (args_.wide.rows - 1);
    const bool has_rows = first_thin < thin_rows && first_wide < wide_rows;
    Sums sums(loaders.thin.lines(), {first_thin, thin_rows}, loaders.wide.lines(), first_wide);
#pragma unroll 1
    for (uint32_t step = 0; depth > 0; ++step, depth -= args_.step_depth) {
      await_older_copies<stages - 2>();
      __syncthreads();
      load_step(loaders, (step + stages - 1) % stages);
      sums.add({step % stages * args_.stage_bytes, own_layer() * Sums::slice_depth,
                has_rows ? std::min(depth, args_.step_depth) : 0, layers() * Sums::slice_depth});
    }
    const uint32_t thin_step = is_turned() ? column_bytes() : sizeof(float);
    const uint32_t wide_step = is_turned() ? sizeof(float) : column_bytes();
    const uint32_t corner =
        sums_address() + (own_layer() * layer_bytes()) + (first_thin * thin_step) + (first_wide * wide_step);
    __syncthreads();
    if (has_rows) {
      sums.for_each([&](int thin, int wide, const auto& values) {
        store_shared(corner + (thin * thin_step) + (wide * wide_step), values);
      });
    }
    __syncthreads();
  }

  [[nodiscard]] CK_DEVICE uint32_t sums_address() const { return shared_base() + args_.thin.offset; }
  [[nodiscard]] CK_DEVICE uint32_t column_bytes() const {
    return (tile_rows() + sums_padding) * sizeof(float);
  }
  [[nodiscard]] CK_DEVICE uint32_t layer_bytes() const { return column_bytes() << args_.columns_log2; }

  // In each pass over the tile, a thread has a run of one column.
  [[nodiscard]] CK_DEVICE int own_column() const { return thread_index() & ((1 << args_.columns_log2) - 1); }
  [[nodiscard]] CK_DEVICE int own_row() const { return (thread_index() >> args_.columns_log2) * run_length; }
  [[nodiscard]] CK_DEVICE int passes_over(int rows) const {
    return (std::max(rows, 0) + (1 << args_.pass_rows_log2) - 1) >> args_.pass_rows_log2;
  }
  [[nodiscard]] CK_DEVICE uint32_t own_run(int pass) const {
    return sums_address() + (own_column() * column_bytes()) +
           ((own_row() + (pass << args_.pass_rows_log2)) * sizeof(float));
  }

  // Of `count` runs, `step` bytes apart.
  CK_DEVICE static void add_runs(Run& sums, uint32_t address, int count, uint32_t step) {
    const auto load = [&](int index, auto f) {
      static_for<run_length / 4>([&](int quad) {
        const auto terms = load_shared<Vector<float, 4>>(address + (index * step) + (quad * chunk_bytes));
        static_for<4>([&](int i) { f(sums[(4 * quad) + i], terms[i]); });
      });
    };
    const auto add = [](float& sum, float term) { sum += term; };
    load(0, [](float& sum, float term) { sum = term; });
    if constexpr (is_large) {
#pragma unroll 1
      for (int index = 1; index < count; ++index) load(index, add);
    } else if (count > 1) {
      static_for<std::max(most_warps, largest_cluster) - 1>([&](int before) {
        if (before + 1 < count) load(before + 1, add);
      });
    }
  }

  // Says whether this warp has to write.
  CK_DEVICE bool send(const Mail& mail, int passes) const {
#pragma unroll 1
    for (int pass = 0; pass < passes; ++pass) {
      Run sums;
      add_runs(sums, own_run(pass), layers(), layer_bytes());
      mail.send(pass, sums);
    }
    return mail.is_for_this_block();
  }

  CK_DEVICE void write(Writer writer, int passes, const Mail& mail) const {
#pragma unroll 1
    for (int pass = 0; pass < passes; ++pass) {
      Run sums;
      add_runs(sums, has_sharers() ? mail.receive(pass) : own_run(pass),
               has_sharers() ? cluster_size() : layers(), has_sharers() ? letter_bytes : layer_bytes());
      writer.write(sums, 1 << args_.pass_rows_log2);
    }
  }

  const Arguments& args_;
  int warp_ = warp_index();
};

template <int Instance>
__global__ void __launch_bounds__(most_warps* warp_size, Block<Instance>::blocks_per_unit)
    gemm_thin(const __grid_constant__ Arguments args) {
  Block<Instance>(args).run();
}

}  // namespace

void add_entries(std::vector<Entry>& entries) {
  static_for<patchings.size()>([&]<int Instance>(number<Instance>) {
    entries.push_back({patchings[Instance].name(gemm_job), reinterpret_cast<const void*>(gemm_thin<Instance>),
                       max_shared_bytes});
  });
}

}  // namespace ck::hopper::thin_gemm
