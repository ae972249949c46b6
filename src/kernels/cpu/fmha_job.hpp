#pragma once

#include <cstdint>

#include "base/data_type.hpp"
#include "kernels/cpu/packing.hpp"
#include "ops/fmha/arguments.hpp"

namespace ck::cpu {

// What the tasks of one execution share.
struct Job : fmha::Arguments {
  fmha::Features features;
  DataType dtype = DataType::fp32;
  Packing packing = Packing::floats();
  // The main stage's own, in the sizes that it asks for. The counters start at zero.
  int64_t* progress = nullptr;
  float* partials = nullptr;

  [[nodiscard]] DataType bias_dtype() const { return features.bias_is_fp32 ? DataType::fp32 : dtype; }
  [[nodiscard]] Rows rows(const fmha::HeadTensor& tensor, const TokenRows& tokens, int channels) const {
    return {tensor, dtype, tokens, channels};
  }
  [[nodiscard]] bool is_packed() const { return features.packed_q.starts.data != nullptr; }
};

// The queries that share a head of keys.
constexpr int query_rows(const fmha::Shape& shape) { return shape.seqlen_q * shape.group_size(); }

// Keeps the numbers of those rows inside an int.
inline constexpr int64_t max_query_rows = int64_t{1} << 30;

}  // namespace ck::cpu
