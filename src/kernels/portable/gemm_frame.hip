// The launches before and after a GEMM's main one.
#include "kernels/portable/entries.hpp"
#include "kernels/portable/gemm_instances.hpp"
#include "kernels/portable/gemm_output.hpp"
#include "tile/arch/early_start.hpp"

namespace ck::portable {
namespace {

CK_KERNEL(TablePiece::threads, 1)
write_table(const TablePiece piece) {
  for (int word = tile::thread_index(); word < piece.word_count; word += TablePiece::threads)
    piece.to[word] = piece.words[word];
}

// Adds the splits in their order. The loads of several are under way at once.
CK_DEVICE Run sum_of_splits(const GemmWork& work, const gemm::Product& product, int row, int column) {
  constexpr int together = 8;
  const auto first = typed<float>(partial_sums(work, product, 0), product.m, product.n);
  const int64_t stride = work.products.output_count;
  Run sums{};
  const auto add = [&](const Run& terms) { static_for<run_length>([&](int i) { sums[i] += terms[i]; }); };
  if (first.is_chunked() && stride % first.chunk_size == 0 && column + run_length <= product.n) {
    CK_ROLLED
    for (int split = 0; split < work.splits; split += together) {
      Halves terms[together]{};
      static_for<together>([&](int next) {
        if (split + next >= work.splits) return;
        const float* term = first.at(row, column) + ((split + next) * stride);
        terms[next] = {tile::load_global<tile::Chunk>(term),
                       tile::load_global<tile::Chunk>(term + Halves::length)};
      });
      static_for<together>([&](int next) { add(std::bit_cast<Run>(terms[next])); });
    }
  } else {
    CK_ROLLED
    for (int split = 0; split < work.splits; ++split)
      add(RunMatrix<float>{partial_sums(work, product, split), product.m, product.n, true}.read(row, column));
  }
  return sums;
}

template <class Element>
CK_KERNEL(split_sum_threads, 2)
split_sum(const GemmWork work) {
  constexpr int runs_per_row = split_sum_tile.columns / run_length;
  static_assert(split_sum_tile.rows * runs_per_row == split_sum_threads);
  if (own_tile() >= work.grid.count) return;
  const TilePlace place = work.grid.find(work.products, own_tile());
  const gemm::Product product = work.products.product(place.product);
  const int row = place.row + (tile::thread_index() / runs_per_row);
  const int column = place.column + (tile::thread_index() % runs_per_row * run_length);
  if (row >= product.m || column >= product.n) return;
  const Output<Element> output({product.e, product.m, product.n, work.products.output_size == sizeof(float)},
                               work.products.epilogue(place.product), column);
  // What was read so far is older than the main kernel, which lets this one start only after its own wait.
  tile::await_earlier_results();
  output.write(row, sum_of_splits(work, product, row, column));
}

}  // namespace

void add_gemm_frame_entries(std::vector<Entry>& entries) {
  const auto add = [&](std::string_view name, const void* kernel) {
    entries.push_back({std::string(name), kernel});
  };
  add(table_entry, tile::kernel_handle<write_table>());
  add(split_sum_entry(DataType::fp16), tile::kernel_handle<split_sum<tile::fp16>>());
  add(split_sum_entry(DataType::bf16), tile::kernel_handle<split_sum<tile::bf16>>());
  add(split_sum_entry(DataType::fp32), tile::kernel_handle<split_sum<float>>());
}

}  // namespace ck::portable
