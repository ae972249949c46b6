#include "kernels/cpu/fmha_sequences.hpp"

#include <algorithm>
#include <numeric>

#include "base/message.hpp"
#include "kernels/cpu/row_io.hpp"
#include "ops/fmha/sequences.hpp"

namespace ck::cpu {
namespace {

void skip(int positions, DataType dtype, fmha::HeadTensor& tensor) {
  if (tensor.data == nullptr) return;
  tensor.data = static_cast<std::byte*>(tensor.data) + (positions * tensor.position_stride * size_of(dtype));
}

// `side` is the last letter of the slots' names.
void check_side(const fmha::Sequences& sequences, int batches, char side, int64_t longest,
                std::string_view limit) {
  for (int64_t index = 0, lowest = 0; index <= batches; ++index) {
    const int start = sequences.starts[static_cast<int>(index)];
    if (start < lowest || start > sequences.total) {
      reject("SEQSTART_{}[{}] is {}, but must be from {} to {}: starts lie in order within the packed length",
             side, index, start, lowest, sequences.total);
    }
    lowest = start;
  }
  for (int batch = 0; batch < batches; ++batch) {
    const int room = sequences.starts[batch + 1] - sequences.starts[batch];
    const int length = sequences.lengths.data == nullptr ? room : sequences.lengths[batch];
    if (length < 0 || length > room) {
      reject("SEQLEN_{0}[{1}] is {2}, but must be from 0 to the {3} that SEQSTART_{0} leaves it", side, batch,
             length, room);
    }
    if (length > longest) {
      reject("sequence {} of SEQSTART_{} has length {}, but {} {}", batch, side, length, limit, longest);
    }
  }
}

template <class Visit>
void for_each_gap(const fmha::Sequences& sequences, int batches, Visit visit) {
  int covered = 0;
  for (int batch = 0; batch < batches; ++batch) {
    const Range sequence = fmha::packed_extent(sequences, batch, fmha::max_sequence_length);
    if (sequence.begin > covered) visit(Range{covered, sequence.begin});
    covered = sequence.end;
  }
  if (sequences.total > covered) visit(Range{covered, sequences.total});
}

}  // namespace

Job sequence_of(const Job& job, int batch) {
  Job sequence = job;
  if (!job.is_packed()) return sequence;
  const fmha::Sequence place = fmha::sequence_of(job.shape, job.features, batch);
  sequence.visibility = place.visibility;
  sequence.shape.seqlen_q = place.visibility.queries;
  sequence.shape.seqlen_k = place.visibility.keys;
  for (auto* tensor : {&sequence.q, &sequence.o, &sequence.d_o, &sequence.dq}) {
    skip(place.first_query, job.dtype, *tensor);
  }
  skip(place.first_query, DataType::fp32, sequence.dq_acc);
  for (auto* statistic : {&sequence.lse, &sequence.d, &sequence.features.dlse}) {
    if (statistic->data != nullptr) statistic->data += place.first_query * statistic->position_stride;
  }
  for (auto* tensor : {&sequence.k, &sequence.v, &sequence.dk, &sequence.dv}) {
    skip(place.first_key, job.dtype, *tensor);
  }
  return sequence;
}

int next_with_queries(const Job& job, int batch) {
  int end = job.shape.batch;
  if (!job.is_packed()) return job.shape.seqlen_q > 0 ? batch : end;
  const auto& starts = job.features.packed_q.starts;
  for (int middle = batch; batch < end; middle = std::midpoint(batch, end)) {
    if (starts[middle + 1] == starts[batch]) {
      batch = middle + 1;
    } else {
      end = middle;
    }
  }
  return batch;
}

void check_sequences(const fmha::Problem& problem, const Job& job) {
  const fmha::Features& features = job.features;
  const bool has_keys = fmha::computes_scores(problem.pass);

  const auto check = [&](const fmha::Sequences& sequences, char side, int declared, int rows_per_token) {
    if (has_keys && fmha::has_score_tensor(features)) {
      check_side(sequences, job.shape.batch, side, declared,
                 "a bias, MASK or RANDVAL has room only for the declared longest,");
    } else {
      const int64_t longest = std::min<int64_t>(fmha::max_sequence_length, max_query_rows / rows_per_token);
      check_side(sequences, job.shape.batch, side, longest, "CPU attention takes at most");
    }
  };
  check(features.packed_q, 'Q', job.shape.seqlen_q, job.shape.group_size());
  if (has_keys) check(features.packed_k, 'K', job.shape.seqlen_k, 1);
}

void clear_gaps(fmha::Pass pass, const Job& job) {
  const fmha::Shape& shape = job.shape;
  const auto clear = [&](const fmha::HeadTensor& tensor, Range gap, int heads, int channels) {
    if (tensor.data == nullptr) return;
    for (int head = 0; head < heads; ++head) clear_rows({0, head, 1, gap}, channels, job.dtype, tensor);
  };
  const auto clear_statistic = [&](const fmha::RowStatistic& statistic, Range gap) {
    for (int head = 0; head < shape.heads_q; ++head) {
      for (int position = gap.begin; position < gap.end; ++position) statistic.at(0, head, position) = 0;
    }
  };
  for_each_gap(job.features.packed_q, shape.batch, [&](Range gap) {
    clear(job.dq, gap, shape.heads_q, shape.hdim_q);
    if (pass == fmha::Pass::ograd_dot_o) clear_statistic(job.d, gap);
    if (pass != fmha::Pass::forward) return;
    clear(job.o, gap, shape.heads_q, shape.hdim_v);
    clear_statistic(job.lse, gap);
  });
  if (job.dk.data == nullptr) return;
  for_each_gap(job.features.packed_k, shape.batch, [&](Range gap) {
    clear(job.dk, gap, shape.heads_k, shape.hdim_q);
    clear(job.dv, gap, shape.heads_k, shape.hdim_v);
  });
}

}  // namespace ck::cpu
