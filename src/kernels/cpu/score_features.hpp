// The features' arithmetic on a tile of scores, which has one row per query.
#pragma once

#include "kernels/cpu/matrix.hpp"
#include "kernels/cpu/token_rows.hpp"
#include "ops/fmha/arguments.hpp"

namespace ck::cpu {

// Turns `tanhs`, which holds cap.inner * q.k, into its tanh, and writes the capped scores.
void cap_scores(fmha::SoftCap cap, const Matrix& tanhs, const Matrix& scores);

// Turns the gradients of capped scores into those of the scores before the cap.
void differentiate_cap(const Matrix& tanhs, const Matrix& gradients);

void add_bias(const Matrix& bias, const Matrix& scores);

// Distances are measured from key `query + diagonal_offset`.
void add_alibi(fmha::StridedVector<const float> slopes, int diagonal_offset, const Tile& tile,
               const Matrix& scores);

void hide_masked(const fmha::ScoreTensor& mask, const Tile& tile, const Matrix& scores);

// Writes what dropout multiplies each probability by: 0 or kept_scale.
void draw_dropout(const fmha::Dropout& dropout, const Tile& tile, const Matrix& factors);

void multiply_elements(const Matrix& factors, const Matrix& products);

}  // namespace ck::cpu
