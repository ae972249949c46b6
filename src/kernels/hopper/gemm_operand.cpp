#include "kernels/hopper/gemm_operand.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "kernels/hopper/gemm_instances.hpp"
#include "tile/tensor_map.hpp"

namespace ck::hopper {
namespace {

constexpr int64_t element_bytes = 2;
constexpr int64_t chunk = tile::tensor_map_alignment / element_bytes;

MatrixLines lines_of(const TensorDesc& desc, bool are_columns, int64_t alignment) {
  const int line_axis = desc.rank - (are_columns ? 1 : 2);
  const int element_axis = desc.rank - (are_columns ? 2 : 1);
  const int64_t batch_stride = gemm::batch_stride_of(desc);
  MatrixLines result{.are_columns = are_columns,
                     .batches = batch_stride == 0 ? 1 : desc.shape[0],
                     .lines = desc.element_count() == 0 ? 0 : desc.shape[line_axis],
                     .length = desc.shape[element_axis],
                     .batch_stride = batch_stride,
                     .line_stride = desc.strides[line_axis],
                     .element_stride = desc.strides[element_axis]};
  // The stride of an axis with one entry is never used, but the driver still checks it.
  if (result.lines == 1) result.line_stride = round_up(result.length, chunk);
  if (result.batches == 1) result.batch_stride = result.line_stride;
  result.is_mappable = size_of(desc.dtype) == element_bytes && alignment >= tile::tensor_map_alignment &&
                       (result.length == 1 || result.element_stride == 1) &&
                       tile::is_mappable_stride(result.line_stride) &&
                       tile::is_mappable_stride(result.batch_stride);
  return result;
}

// What a box has beyond the operand's edge takes the copy engine longer than data does, and each box takes
// it a while. So boxes are as large as they can be without much of that. A line of one has 64 elements at
// most.
int box_span_of(const gemm::Problem& problem, int slot, int tile_span, bool sums_across_lines) {
  const gemm::Product& shape = problem.shapes[slot / gemm::slots_per_group];
  const bool is_a = slot % gemm::slots_per_group == CK_GEMM_A;
  const int extent = is_a ? shape.m : shape.n;
  const int most = sums_across_lines ? panel_span : tile_span;
  if (is_a && problem.form == gemm::Form::ragged_m) {
    const int share = extent / problem.count;
    return std::clamp(static_cast<int>(std::bit_ceil(static_cast<unsigned>(share))), 16, panel_span);
  }
  if (extent <= most) return round_up(extent, int{chunk});
  if (round_up(extent, most) - extent < panel_span) return most;
  return most % panel_span == 0 ? panel_span : most / 2;
}

}  // namespace

MatrixLines MatrixLines::of(const gemm::Problem& problem, int slot) {
  constexpr double least_terms = 2e9;  // against which a launch counts for little
  const gemm::Product& shape = problem.shapes[slot / gemm::slots_per_group];
  const double batches = problem.form == gemm::Form::batched ? problem.count : 1;
  const auto along = [&](bool columns) {
    MatrixLines lines = lines_of(problem.tensors[slot].desc, columns, problem.alignment);
    lines.is_much_read = batches * shape.m * shape.n * shape.k >= least_terms;
    return lines;
  };
  // A box can start at any line, but not at any element of one. So a ragged axis must count the lines.
  const int role = slot % gemm::slots_per_group;
  if (role == CK_GEMM_E || (role == CK_GEMM_A && problem.form == gemm::Form::ragged_m)) return along(false);
  if (problem.form == gemm::Form::ragged_k) return along(role == CK_GEMM_A);
  const auto rank = [](const MatrixLines& each) {
    return std::tuple(!each.is_mappable, each.length == 1, std::abs(each.element_stride));
  };
  const MatrixLines rows = along(false);
  const MatrixLines columns = along(true);
  return rank(columns) < rank(rows) ? columns : rows;
}

tile::TensorMap MatrixLines::map(void* data, DataType dtype, BoxSize box, const GpuQueue& queue) const {
  if (elements() == 0) return {};
  const auto count = [](int64_t value) { return static_cast<uint64_t>(value); };
  const tile::TensorMapLayout layout{
      .data = data,
      .dtype = dtype,
      .shape = {count(length), count(lines), count(batches), 1},
      .stride_bytes = {count(line_stride * element_bytes), count(batch_stride * element_bytes)},
      .box = {static_cast<uint32_t>(box.length), static_cast<uint32_t>(box.lines), 1, 1}};
  return queue.encode(layout.with_row_windows());
}

GemmOperand::GemmOperand(const gemm::Problem& problem, int slot, int span, bool aligns_lines,
                         WorkspaceLayout& workspace)
    : slot_(slot),
      dtype_(problem.dtype),
      alignment_(static_cast<int>(problem.alignment)),
      given_(MatrixLines::of(problem, slot)),
      sums_across_lines_(given_.are_columns == (slot % gemm::slots_per_group == CK_GEMM_A)),
      box_span_(box_span_of(problem, slot, span, sums_across_lines_)) {
  if (given_.is_packed(aligns_lines))
    packed_ = workspace.reserve<uint16_t>(given_.batches * packed_lines().batch_stride);
}

void GemmOperand::describe(MapTraits& traits) const {
  const auto operand = static_cast<ck_gemm_tensor>(slot_ % gemm::slots_per_group);
  traits.set(operand, Trait::is_batched, given_.batches > 1);
  traits.set(operand, Trait::sums_across_lines, sums_across_lines_);
  traits.set_box_span(operand, box_span_);
}

void GemmOperand::report(std::vector<Launch>& launches) const {
  if (packed_) repack(nullptr, nullptr).report(launches);
}

tile::TensorMap GemmOperand::prepare(const Bindings& bindings, const GpuQueue& queue) const {
  if (!packed_) return given_.map(bindings.tensor(slot_), dtype_, box(), queue);
  const MatrixLines packed = packed_lines();
  void* copy = packed_->in(bindings.workspace);
  repack(bindings.tensor(slot_), copy).run(queue);
  return packed.map(copy, dtype_, box(), queue);
}

EarlyFetch GemmOperand::early_fetch(const Bindings& bindings, int span) const {
  constexpr int64_t most_pieces =
      (512 << 10) / EarlyFetch::piece_bytes;  // more would hold up the first loads
  constexpr int64_t piece_length = EarlyFetch::piece_bytes / element_bytes;
  if (packed_ || given_.batches > 1 || given_.elements() == 0) return {};
  const auto corner = [&](int64_t lines, int64_t pieces_per_line) -> EarlyFetch {
    if (lines == 0 || pieces_per_line == 0) return {};
    return {bindings.tensor<const std::byte>(slot_), given_.line_stride * element_bytes,
            FastDivisor(static_cast<int>(pieces_per_line)), static_cast<int>(lines * pieces_per_line)};
  };
  const int64_t all_pieces = ceil_div(given_.elements(), piece_length);
  if (given_.line_stride == given_.length && all_pieces <= most_pieces) return corner(1, all_pieces);
  if (span == 0) return {};
  if (sums_across_lines_) {
    const int64_t pieces = ceil_div(std::min<int64_t>(span, given_.length), piece_length);
    return corner(std::min(given_.lines, most_pieces / pieces), pieces);
  }
  const int64_t lines = std::min<int64_t>(span, given_.lines);
  return corner(lines, std::min(ceil_div(given_.length, piece_length), most_pieces / lines));
}

MatrixLines GemmOperand::packed_lines() const {
  // Long lines start on lines of the cache, so that a box takes no more of those than it must.
  constexpr int64_t cache_line = 128 / element_bytes;
  MatrixLines packed = given_;
  packed.element_stride = 1;
  packed.line_stride = round_up(given_.length, given_.length > cache_line ? cache_line : chunk);
  packed.batch_stride = packed.lines * packed.line_stride;
  return packed;
}

Repack GemmOperand::repack(void* given, void* packed) const {
  const auto view = [](void* data, const MatrixLines& lines) {
    return fmha::HeadTensor{data, lines.batch_stride, lines.line_stride, 0, lines.element_stride};
  };
  Repack repack;
  repack.add({.from = view(given, given_),
              .to = view(packed, packed_lines()),
              .batches = static_cast<int>(given_.batches),
              .positions = static_cast<int>(given_.lines),
              .heads = 1,
              .channels = static_cast<int>(given_.length),
              .padded_channels = static_cast<int>(round_up(given_.length, chunk)),
              .alignment = alignment_});
  return repack;
}

}  // namespace ck::hopper
