// What the portable attention kernels share: a block's place in the problem, and its view of the tensors.
#pragma once

#include "base/integer.hpp"
#include "kernels/portable/fmha_instances.hpp"
#include "kernels/portable/grid.hpp"
#include "ops/fmha/arguments.hpp"
#include "tile/wave/global_matrix.hpp"

namespace ck::portable {

inline constexpr Family family = tile::warp_size == amd.lanes ? amd : nvidia;

// gfx90a's matrix unit takes the denormals of fp16 for zero, so small weights are scaled up for it.
template <class Element>
inline constexpr bool flushes_denormals =
    family.backend == Backend::hip && std::is_same_v<Element, tile::fp16>;

// Calls f(Element{}, dtype) for both types.
template <class Function>
void for_each_type(Function f) {
  f(tile::fp16{}, DataType::fp16);
  f(tile::bf16{}, DataType::bf16);
}

// Calls f(number<index>{}) for each row of a table.
template <int Rows, class Function>
void for_each_instance(Function f) {
  [&]<int... Index>(sequence<Index...>) { (f(number<Index>{}), ...); }(iota_sequence<Rows>{});
}

// One tile of one head of one sequence. Only this class knows where a sequence lies and how long it is.
class Block {
 public:
  // The grid covers `heads` heads with tiles of `tile_length` of their `length` positions.
  CK_DEVICE Block(const fmha::Arguments& arguments, int length, int tile_length, int heads)
      : args(arguments) {
    const int tiles = ceil_div(length, tile_length);
    const auto index = unfold_index(tile::block_index(), {tiles, heads, args.shape.batch});
    first = index[0] * tile_length;
    mirrored_first = (tiles - 1 - index[0]) * tile_length;
    head = index[1];
    batch_ = index[2];
  }

  [[nodiscard]] CK_DEVICE const fmha::Visibility& visibility() const { return args.visibility; }

  // A head of a tensor, as a matrix with a row for each query, or each key.
  template <class Value = uint16_t>
  [[nodiscard]] CK_DEVICE auto queries_of(const fmha::HeadTensor& tensor, int of_head, int channels) const {
    return matrix<Value>(tensor, of_head, args.shape.seqlen_q, channels);
  }

  [[nodiscard]] CK_DEVICE auto keys_of(const fmha::HeadTensor& tensor, int of_head, int channels) const {
    return matrix<uint16_t>(tensor, of_head, args.shape.seqlen_k, channels);
  }

  [[nodiscard]] CK_DEVICE bool has_query(int query) const { return query < args.shape.seqlen_q; }

  [[nodiscard]] CK_DEVICE float& statistic(const fmha::RowStatistic& tensor, int of_head, int query) const {
    return tensor.at(batch_, of_head, query);
  }

  const fmha::Arguments& args;
  int first;           // the tile's first position
  int mirrored_first;  // the same, where blocks take the tiles from the last to the first
  int head;

 private:
  template <class Value>
  [[nodiscard]] CK_DEVICE wave::GlobalMatrix<Value> matrix(const fmha::HeadTensor& tensor, int of_head,
                                                           int rows, int channels) const {
    return {tensor.row<Value>(batch_, 0, of_head), tensor.position_stride, tensor.channel_stride, rows,
            channels};
  }

  int batch_;
};

}  // namespace ck::portable
