// Where one sequence of a problem lies, and what its queries see.
#pragma once

#include <algorithm>

#include "base/host_device.hpp"
#include "ops/fmha/arguments.hpp"

namespace ck::fmha {

// In batch mode both first positions are 0.
struct Sequence {
  int first_query = 0;
  int first_key = 0;
  int diagonal_offset = 0;
  Visibility visibility;  // has the lengths too

  // Where it lies in the tensors.
  [[nodiscard]] CK_HOST_DEVICE constexpr Range queries() const {
    return {first_query, first_query + visibility.queries};
  }
  [[nodiscard]] CK_HOST_DEVICE constexpr Range keys() const {
    return {first_key, first_key + visibility.keys};
  }
};

// Inside the packed tensor and at most `longest` long, whatever the starts and lengths hold.
CK_HOST_DEVICE Range packed_extent(const Sequences& sequences, int batch, int longest) {
  const auto within = [](int value, int lowest, int highest) {
    return std::min(std::max(value, lowest), highest);
  };
  const int start = within(sequences.starts[batch], 0, sequences.total);
  const int room = std::min(within(sequences.starts[batch + 1], start, sequences.total) - start, longest);
  return {start,
          start + (sequences.lengths.data == nullptr ? room : within(sequences.lengths[batch], 0, room))};
}

// The only one of `batches` sequences that can hold this position of the packed tensor.
CK_HOST_DEVICE int batch_at(const Sequences& sequences, int batches, int position) {
  Range candidates{0, batches};
  while (candidates.size() > 1) {
    const int middle = candidates.begin + (candidates.size() / 2);
    candidates = sequences.starts[middle] <= position ? Range{middle, candidates.end}
                                                      : Range{candidates.begin, middle};
  }
  return candidates.begin;
}

CK_HOST_DEVICE bool is_in_gap(const Sequences& sequences, int batches, int longest, int position) {
  return batches == 0 ||
         !packed_extent(sequences, batch_at(sequences, batches, position), longest).contains(position);
}

// Tensors of scores have room only for the declared longest sequence.
CK_HOST_DEVICE bool has_score_tensor(const Features& features) {
  return features.has_bias_or_mask || features.randval.data != nullptr;
}

CK_HOST_DEVICE int longest_allowed(const Features& features, int declared) {
  return has_score_tensor(features) ? declared : int{max_sequence_length};
}

CK_HOST_DEVICE Sequence make_sequence(const Features& features, Range queries, Range keys) {
  const int offset = diagonal_offset(features.mask_kind, queries.size(), keys.size());
  return {queries.begin, keys.begin, offset,
          Visibility::make(queries.size(), keys.size(), offset, features.window)};
}

// For either mode. An op that has no starts of keys gets the declared count of them.
CK_HOST_DEVICE Sequence sequence_of(const Shape& shape, const Features& features, int batch) {
  const auto extent = [&](const Sequences& packed, int declared) {
    return packed.starts.data == nullptr ? Range{0, declared}
                                         : packed_extent(packed, batch, longest_allowed(features, declared));
  };
  return make_sequence(features, extent(features.packed_q, shape.seqlen_q),
                       extent(features.packed_k, shape.seqlen_k));
}

}  // namespace ck::fmha
