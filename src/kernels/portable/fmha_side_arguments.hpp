// The small kernels that attention's features need beside the main ones, and what the host hands them.
#pragma once

#include <string_view>

#include "base/data_type.hpp"
#include "ops/fmha/arguments.hpp"
#include "ops/fmha/pass.hpp"

namespace ck::portable {

inline constexpr int side_threads = 256;

inline constexpr std::string_view clear_gaps_kernel = "portable_fmha_clear_gaps";
inline constexpr int gap_positions_per_block = 16;

struct GapArguments : fmha::Arguments {
  fmha::Features features;
  fmha::Pass pass;
};

// A grid of any size shares out a tensor of scores, in runs of neighbouring keys.
struct ScoreWalk {
  fmha::ScoreShape shape;
  uint32_t blocks;
};

inline constexpr std::string_view randval_kernel = "portable_fmha_write_randval";

struct RandvalArguments {
  ScoreWalk walk;
  fmha::Shape shape;
  fmha::Features features;
};

inline constexpr std::string_view clear_sums_kernel = "portable_fmha_clear_dbias_sums";

struct ClearSumsArguments {
  ScoreWalk walk;
  fmha::ScoreTensor sums;
};

// Adds all the entries along one axis to the first.
inline constexpr std::string_view fold_sums_kernel = "portable_fmha_fold_dbias_sums";

struct FoldSumsArguments {
  ScoreWalk walk;  // with one entry on that axis
  fmha::ScoreTensor sums;
  int entries;
  int64_t stride;
};

inline constexpr std::string_view round_dbias_kernel = "portable_fmha_round_dbias";

struct RoundDbiasArguments {
  ScoreWalk walk;
  fmha::ScoreTensor sums, dbias;
  DataType dtype;
};

inline constexpr std::string_view sink_gradient_kernel = "portable_fmha_sum_sink_gradient";
inline constexpr std::string_view sink_parts_kernel = "portable_fmha_sum_sink_parts";

struct SinkGradientArguments : fmha::Arguments {
  fmha::Features features;
  int threads_per_sequence;  // a power of two, like the next
  int parts;                 // of a head, with a block each; at most side_threads
  float* part_sums;          // where there are several
};

}  // namespace ck::portable
