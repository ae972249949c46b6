// Group mode: each packed sequence is a job like those of batch mode.
#pragma once

#include "kernels/cpu/fmha_job.hpp"
#include "ops/fmha/problem.hpp"

namespace ck::cpu {

// The job with the lengths and the visibility of one sequence, and tensors that start where it does.
Job sequence_of(const Job& job, int batch);

// The first sequence from `batch` on that has room for queries, or else the number of sequences. It doesn't
// visit the empty ones, which may be billions.
int next_with_queries(const Job& job, int batch);

// Throws unless the sequences lie in order inside their tensors. All else here relies on it.
void check_sequences(const fmha::Problem& problem, const Job& job);

// Zeroes the outputs wherever no sequence lies.
void clear_gaps(fmha::Pass pass, const Job& job);

}  // namespace ck::cpu
