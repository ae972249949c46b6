// The outputs that no main kernel writes: zeros in gaps, RANDVAL, DBIAS from its sums, and DSINKS.
#include "base/integer.hpp"
#include "kernels/portable/entries.hpp"
#include "kernels/portable/fmha_side_arguments.hpp"
#include "ops/fmha/sequences.hpp"
#include "ops/fmha/softmax.hpp"
#include "tile/arch/early_start.hpp"
#include "tile/wave/global_matrix.hpp"

namespace ck::portable {
namespace {

using wave::GlobalMatrix;

CK_DEVICE int own_block() { return static_cast<int>(tile::block_index()[0]); }

// Neighbouring threads share a position of the packed tensors. It may look for gaps while the main kernel
// still runs.
CK_KERNEL(side_threads, 4) clear_gaps(const GapArguments args) {
  constexpr int threads_per_position = side_threads / gap_positions_per_block;
  const int64_t own_position =
      (int64_t{own_block()} * gap_positions_per_block) + (tile::thread_index() / threads_per_position);
  const auto position = static_cast<int>(own_position);
  const int own = tile::thread_index() % threads_per_position;
  const fmha::Shape& shape = args.shape;

  const auto lies_in_gap = [&](const fmha::Sequences& packed, int declared) {
    return own_position < packed.total &&
           fmha::is_in_gap(packed, shape.batch, fmha::longest_allowed(args.features, declared), position);
  };
  const auto clear_heads = [&](const fmha::HeadTensor& tensor, int heads, int channels) {
    if (tensor.data == nullptr) return;
    const GlobalMatrix<uint16_t> rows{tensor.row<uint16_t>(0, position, 0), tensor.head_stride,
                                      tensor.channel_stride, heads, channels};
    for (int head = 0; head < heads; ++head) {
      for (int chunk = own; chunk * rows.chunk_size < channels; chunk += threads_per_position)
        rows.write(head, chunk * rows.chunk_size, {});
    }
  };
  const auto clear_statistic = [&](const fmha::RowStatistic& tensor) {
    for (int head = own; head < shape.heads_q; head += threads_per_position) tensor.at(0, head, position) = 0;
  };

  const bool has_query_gap = lies_in_gap(args.features.packed_q, shape.seqlen_q);
  const bool has_key_gap = args.dk.data != nullptr && lies_in_gap(args.features.packed_k, shape.seqlen_k);
  // The launch must not end before the main kernel has.
  if (has_query_gap || has_key_gap || own_block() == 0) tile::await_earlier_results();
  if (has_query_gap) {
    clear_heads(args.dq, shape.heads_q, shape.hdim_q);
    if (args.pass == fmha::Pass::ograd_dot_o) clear_statistic(args.d);
    if (args.pass == fmha::Pass::forward) {
      clear_heads(args.o, shape.heads_q, shape.hdim_v);
      clear_statistic(args.lse);
    }
  }
  if (has_key_gap) {
    clear_heads(args.dk, shape.heads_k, shape.hdim_q);
    clear_heads(args.dv, shape.heads_k, shape.hdim_v);
  }
}

// Where a run of scores starts.
struct ScorePlace {
  int batch, head, query, key;

  // The row of `tensor` that holds the run, in a walk over `shape`.
  template <class Value>
  [[nodiscard]] CK_DEVICE GlobalMatrix<Value> row_of(const fmha::ScoreTensor& tensor,
                                                     const fmha::ScoreShape& shape) const {
    return {static_cast<Value*>(tensor.data) + tensor.index(batch, head, query, 0), 0, tensor.key_stride, 1,
            shape[3]};
  }
};

// Calls f(place) for this thread's runs of `Run` keys.
template <int Run, class Function>
CK_DEVICE void for_own_runs(const ScoreWalk& walk, Function f) {
  tile::await_earlier_results();
  const int heads = walk.shape[1];
  const int queries = walk.shape[2];
  const int runs = ceil_div(walk.shape[3], Run);
  const int64_t count = int64_t{walk.shape[0]} * heads * queries * runs;
  for (int64_t index = (int64_t{own_block()} * side_threads) + tile::thread_index(); index < count;
       index += int64_t{walk.blocks} * side_threads) {
    const int64_t row = index / runs;
    const int64_t head = row / queries;
    f(ScorePlace{static_cast<int>(head / heads), static_cast<int>(head % heads),
                 static_cast<int>(row % queries), static_cast<int>(index % runs) * Run});
  }
}

// It is 0 beyond the ends of a packed sequence.
CK_KERNEL(side_threads, 4) write_randval(const RandvalArguments args) {
  using Bytes = GlobalMatrix<uint8_t>;
  const fmha::Dropout& dropout = args.features.dropout;
  for_own_runs<Bytes::chunk_size>(args.walk, [&](const ScorePlace& at) {
    const fmha::Visibility real = fmha::sequence_of(args.shape, args.features, at.batch).visibility;
    const fmha::HeadDropout words = dropout.of_head(at.batch, at.head);
    Bytes::Values kept;
    static_for<Bytes::chunk_size>([&](int i) {
      const int key = at.key + i;
      kept[i] = at.query < real.queries && key < real.keys &&
                fmha::is_kept(words.query_word(at.query), words.key_word(key), dropout.threshold);
    });
    at.row_of<uint8_t>(args.features.randval, args.walk.shape)
        .write(0, at.key, std::bit_cast<tile::Chunk>(kept));
  });
}

CK_KERNEL(side_threads, 4) clear_sums(const ClearSumsArguments args) {
  for_own_runs<GlobalMatrix<float>::chunk_size>(args.walk, [&](const ScorePlace& at) {
    at.row_of<float>(args.sums, args.walk.shape).write(0, at.key, {});
  });
}

CK_KERNEL(side_threads, 4) fold_sums(const FoldSumsArguments args) {
  for_own_runs<1>(args.walk, [&](const ScorePlace& at) {
    float* const first = at.row_of<float>(args.sums, args.walk.shape).at(0, at.key);
    float sum = 0;
    for (int entry = 0; entry < args.entries; ++entry) sum += first[entry * args.stride];
    *first = sum;
  });
}

CK_KERNEL(side_threads, 4) round_dbias(const RoundDbiasArguments args) {
  const fmha::ScoreShape& shape = args.walk.shape;
  for_own_runs<GlobalMatrix<uint16_t>::chunk_size>(args.walk, [&](const ScorePlace& at) {
    const auto sums = at.row_of<float>(args.sums, shape);
    const tile::Chunk low = sums.read(0, at.key);
    const tile::Chunk high = sums.read(0, at.key + sums.chunk_size);
    if (args.dtype == DataType::fp32) {
      at.row_of<float>(args.dbias, shape).write(0, at.key, low);
      at.row_of<float>(args.dbias, shape).write(0, at.key + sums.chunk_size, high);
      return;
    }
    at.row_of<uint16_t>(args.dbias, shape)
        .write(0, at.key,
               args.dtype == DataType::bf16 ? wave::rounded_chunk<tile::bf16>(low, high)
                                            : wave::rounded_chunk<tile::fp16>(low, high));
  });
}

constexpr int waves = side_threads / tile::warp_size;

// Always in the same order. The first thread has the result.
CK_DEVICE float sum_of_block(float term) {
  const auto slot_of = [](int wave) -> uint32_t { return tile::shared_base() + (wave * sizeof(float)); };
  tile::store_shared(slot_of(tile::warp_index()), wave::sum_of_neighbours<tile::warp_size>(term));
  tile::sync_block();
  return wave::sum_of_neighbours<waves>(tile::load_shared<float>(slot_of(tile::lane_index() % waves)));
}

CK_KERNEL(side_threads, 4) sum_sink_gradient(const SinkGradientArguments args) {
  tile::await_earlier_results();
  const int head = own_block() / args.parts;
  const int own = (own_block() % args.parts * side_threads) + tile::thread_index();  // of the head's threads
  const int team = args.threads_per_sequence;
  const float sink = args.features.sinks[head];
  float sum = 0;
  for (int64_t next = own / team; next < args.shape.batch; next += args.parts * side_threads / team) {
    const auto batch = static_cast<int>(next);
    const fmha::Sequence sequence = fmha::sequence_of(args.shape, args.features, batch);
    for (int query = own % team; query < sequence.visibility.queries; query += team) {
      const int position = sequence.first_query + query;
      sum += fmha::sink_gradient(sink, args.lse.at(batch, head, position), args.d.at(batch, head, position));
    }
  }
  sum = sum_of_block(sum);
  if (tile::thread_index() == 0)
    (args.parts == 1 ? args.features.dsinks[head] : args.part_sums[own_block()]) = sum;
}

CK_KERNEL(side_threads, 4) sum_sink_parts(const SinkGradientArguments args) {
  tile::await_earlier_results();
  const int part = tile::thread_index();
  const float sum = sum_of_block(part < args.parts ? args.part_sums[(own_block() * args.parts) + part] : 0);
  if (part == 0) args.features.dsinks[own_block()] = sum;
}

}  // namespace

void add_side_entries(std::vector<Entry>& entries) {
  entries.push_back({std::string(clear_gaps_kernel), tile::kernel_handle<clear_gaps>()});
  entries.push_back({std::string(randval_kernel), tile::kernel_handle<write_randval>()});
  entries.push_back({std::string(clear_sums_kernel), tile::kernel_handle<clear_sums>()});
  entries.push_back({std::string(fold_sums_kernel), tile::kernel_handle<fold_sums>()});
  entries.push_back({std::string(round_dbias_kernel), tile::kernel_handle<round_dbias>()});
  entries.push_back(
      {std::string(sink_gradient_kernel), tile::kernel_handle<sum_sink_gradient>(), waves * sizeof(float)});
  entries.push_back(
      {std::string(sink_parts_kernel), tile::kernel_handle<sum_sink_parts>(), waves * sizeof(float)});
}

}  // namespace ck::portable
