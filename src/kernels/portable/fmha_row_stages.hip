// The first and the last stage of attention backward, which only go over the rows of queries.
#include "kernels/portable/entries.hpp"
#include "kernels/portable/fmha_block.hpp"

namespace ck::portable {
namespace {

constexpr int lanes_per_row = 8;
constexpr int rows_per_pass = row_stage_threads / lanes_per_row;

using Floats = wave::GlobalMatrix<float>;

// Calls f(query) for the rows that this thread shares with its neighbours. Some may lie past the end.
template <class Function>
CK_DEVICE void for_own_queries(const SequenceView& sequence, const BlockPlace& place, Function f) {
  sequence.for_own_tiles(place.first_tile, ceil_div(sequence.queries(), row_stage_queries),
                         [&](const SequenceView& /*view*/, int index) {
                           const int end = std::min((index + 1) * row_stage_queries, sequence.queries());
                           CK_ROLLED
                           for (int row = index * row_stage_queries; row < end; row += rows_per_pass)
                             f(row + (tile::thread_index() / lanes_per_row));
                         });
}

// Calls f(column) for this thread's chunks of a row.
template <class Matrix, class Function>
CK_DEVICE void for_own_chunks(const Matrix& matrix, Function f) {
  const int first = tile::thread_index() % lanes_per_row * Matrix::chunk_size;
  CK_ROLLED
  for (int column = first; column < matrix.columns; column += lanes_per_row * Matrix::chunk_size) f(column);
}

// D = rowsum(dO * O), less any DLSE. As a part of fmha_bwd it is given DQ_ACC too, and clears it.
template <class Element>
CK_KERNEL(row_stage_threads, 4)
fmha_ograd_dot_o(const KernelArguments args) {
  const BlockPlace place(args);
  const auto sequence = SequenceView::in_either_mode(args, place.batch);
  const auto o = sequence.queries_of(args.o, place.head, args.shape.hdim_v);
  const auto d_o = sequence.queries_of(args.d_o, place.head, args.shape.hdim_v);
  for_own_queries(sequence, place, [&](int query) {
    float sum = 0;
    for_own_chunks(o, [&](int column) {
      const tile::Chunk outputs = o.read(query, column);
      const tile::Chunk gradients = d_o.read(query, column);
      static_for<4>([&](int word) {
        const auto output = tile::unpack<Element>(outputs.words[word]);
        const auto gradient = tile::unpack<Element>(gradients.words[word]);
        sum = fmaf(output.y, gradient.y, fmaf(output.x, gradient.x, sum));
      });
    });
    sum = wave::sum_of_neighbours<lanes_per_row>(sum);
    if (tile::thread_index() % lanes_per_row == 0 && query < sequence.queries()) {
      const fmha::RowStatistic& dlse = args.features.dlse;
      if (dlse.data != nullptr) sum -= sequence.statistic(dlse, place.head, query);
      sequence.statistic(args.d, place.head, query) = sum;
    }
    if (args.dq_acc.data == nullptr) return;
    const Floats dq_acc = sequence.queries_of<float>(args.dq_acc, place.head, args.shape.hdim_q);
    for_own_chunks(dq_acc, [&](int column) { dq_acc.write(query, column, {}); });
  });
}

template <class Element>
CK_KERNEL(row_stage_threads, 4)
fmha_convert_dq(const KernelArguments args) {
  const BlockPlace place(args);
  const auto sequence = SequenceView::in_either_mode(args, place.batch);
  const Floats dq_acc = sequence.queries_of<float>(args.dq_acc, place.head, args.shape.hdim_q);
  const auto dq = sequence.queries_of(args.dq, place.head, args.shape.hdim_q);
  for_own_queries(sequence, place, [&](int query) {
    for_own_chunks(dq, [&](int column) {
      dq.write(query, column,
               wave::rounded_chunk<Element>(dq_acc.read(query, column),
                                            dq_acc.read(query, column + Floats::chunk_size)));
    });
  });
}

}  // namespace

void add_row_stage_entries(std::vector<Entry>& entries) {
  for_each_type([&]<class Element>(Element, DataType dtype) {
    entries.push_back({family.kernel_name(name_of(fmha::Pass::ograd_dot_o), dtype),
                       tile::kernel_handle<fmha_ograd_dot_o<Element>>()});
    entries.push_back({family.kernel_name(name_of(fmha::Pass::convert_dq), dtype),
                       tile::kernel_handle<fmha_convert_dq<Element>>()});
  });
}

}  // namespace ck::portable
