#include "kernels/hopper/gemm_thin_cut.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace ck::hopper::thin_gemm {
namespace {

constexpr int most_line_bytes = 1024;

// Its bytes must be an int, if it is ever used.
bool is_too_far(int64_t stride, int length) { return length > 1 && std::abs(stride) >= 1 << 29; }

// Rounded up.
uint8_t log2_of(int count) { return std::bit_width(static_cast<unsigned>(std::max(count, 1) - 1)); }

bool lands_as_rows(const Factor& factor, Copy copy) {
  return factor.lines_are_rows || copy == Copy::turned_words;
}

}  // namespace

std::optional<Factor> Factor::of(const gemm::Problem& problem, ck_gemm_tensor slot) {
  if (problem.output_count == 0) return Factor{};
  const bool is_a = slot == CK_GEMM_A;
  bool has_rows = true;
  bool has_columns = true;
  int most_rows = 0;
  for (const gemm::Product& shape : problem.shapes) {
    if (std::min({shape.m, shape.n, shape.k}) == 0) continue;
    const gemm::Matrix factor = is_a ? shape.a : shape.b.transposed();
    const int rows = is_a ? shape.m : shape.n;
    if (is_too_far(factor.row_stride, rows) || is_too_far(factor.column_stride, shape.k)) return std::nullopt;
    has_rows &= factor.column_stride == 1;
    has_columns &= factor.row_stride == 1;
    most_rows = std::max(most_rows, rows);
  }
  if (!has_rows && !has_columns) return std::nullopt;
  const gemm::Operand& operand = is_a ? problem.a : problem.b;
  const gemm::Layout layout = has_rows == is_a ? gemm::Layout::row : gemm::Layout::col;
  return Factor{has_rows, operand.layout == layout ? operand.alignment : 0, most_rows};
}

Cut::Cut(const Patching& kernel, const gemm::Problem& problem)
    : patching(kernel),
      element_bytes(static_cast<int>(size_of(kernel.dtype))),
      thin(Factor::of(problem, CK_GEMM_A).value_or(Factor{})),
      wide(Factor::of(problem, CK_GEMM_B).value_or(Factor{})) {}

void Cut::turn() {
  std::swap(thin, wide);
  is_turned = !is_turned;
}

// A step's lines are an even number of chunks, so that one more spreads them over the banks.
void Cut::fit_steps(int depth, int most_bytes) {
  const int least = 2 * chunk_bytes / element_bytes;
  for (int most = most_line_bytes / element_bytes;; most /= 2) {
    step_depth = std::clamp(round_up(depth, least), least, most);
    used_stages = std::min(ceil_div(depth, step_depth), stages);
    if (most == least || shared_bytes() <= most_bytes) return;
  }
}

int Cut::shared_bytes() const {
  const int sums = layers() * tile().columns * (tile().rows + sums_padding) * int{sizeof(float)};
  return ring_offset() + std::max(used_stages * stage_bytes(), sums);
}

Arguments Cut::arguments() const {
  return {.is_turned = is_turned,
          .wide_warps_log2 = log2_of(wide_rows / patching.wide()),
          .patches_log2 = log2_of(patches()),
          .columns_log2 = log2_of(tile().columns),
          .pass_rows_log2 = log2_of(pass_rows()),
          .step_depth = step_depth,
          .stage_bytes = stage_bytes(),
          .thin = box_of(thin, copy_of_thin(), thin_rows, ring_offset()),
          .wide = box_of(wide, copy_of_wide(), wide_rows, ring_offset() + thin_bytes()),
          .parts = FastDivisor(splits * sharers),
          .sharers = FastDivisor(sharers)};
}

Copy Cut::copy_of(const Factor& factor, bool is_thin) const {
  if (element_bytes == word_bytes && is_thin && !factor.lines_are_rows) return Copy::turned_words;
  if (factor.alignment >= chunk_bytes) return Copy::chunks;
  return std::max(factor.alignment, element_bytes) >= word_bytes ? Copy::words : Copy::shifted_chunks;
}

Box Cut::box_of(const Factor& factor, Copy copy, int rows, int offset) const {
  const int used_bytes =
      element_bytes * (factor.lines_are_rows ? step_depth : std::min(rows, factor.most_rows));
  int pieces = ceil_div(used_bytes, copy == Copy::chunks ? chunk_bytes : word_bytes);
  // Lines that are a multiple of 8 apart have the same shift.
  if (copy == Copy::shifted_chunks) pieces = std::min(ceil_div(used_bytes, chunk_bytes) + 1, 32 * warps / 8);
  const int lanes_log2 = log2_of(std::min(pieces, 32 * warps));
  return {.rows = rows,
          .offset = offset,
          .pitch = (element_bytes * (lands_as_rows(factor, copy) ? step_depth : rows)) + chunk_bytes,
          .lanes_log2 = lanes_log2,
          .pass_lines = 32 * warps >> lanes_log2,
          .copy = copy,
          .lines_are_rows = factor.lines_are_rows};
}

int Cut::box_bytes(const Factor& factor, Copy copy, int rows) const {
  const int padding = copy == Copy::shifted_chunks ? 2 * chunk_bytes : chunk_bytes;
  return (element_bytes * rows * step_depth) + (padding * (lands_as_rows(factor, copy) ? rows : step_depth));
}

// Rows that don't exist take no room. What is read in their place, from the wide box, is never used.
int Cut::thin_bytes() const {
  const Copy copy = copy_of_thin();
  return box_bytes(thin, copy, lands_as_rows(thin, copy) ? std::min(thin_rows, thin.most_rows) : thin_rows);
}

int Cut::stage_bytes() const { return thin_bytes() + box_bytes(wide, copy_of_wide(), wide_rows); }

int Cut::ring_offset() const {
  if (sharers == 1) return 0;
  return mail_offset + (round_up(warps, sharers) * ceil_div(tile().rows, pass_rows()) * letter_bytes);
}

}  // namespace ck::hopper::thin_gemm
