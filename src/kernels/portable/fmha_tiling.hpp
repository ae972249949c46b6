// How a portable attention kernel divides its work and its shared memory.
#pragma once

#include <algorithm>

namespace ck::portable {

// A forward block owns a tile of queries and streams keys; a backward block owns keys and streams queries.
// Its waves share out the rows that it owns.
struct Tiling {
  struct {
    int q;
    int v;
  } dims{};
  int queries = 0;
  int keys = 0;
  int waves = 4;
  int blocks_per_unit = 1;
  // Whether what the block owns moves on into registers, and leaves all shared memory to the stream.
  bool holds_in_registers = false;
  // Forward: whether the next loads wait until the softmax is done, which eases the pressure on registers.
  bool loads_late = false;
  // Backward: so many waves own the same keys, and each sums its share of the channels of dK and dV.
  int channel_splits = 1;
  // Those waves all compute the same scores, or each takes a share of the queries and passes it on.
  int query_splits = 1;
};

// The streamed tiles are double-buffered.
inline constexpr int stages = 2;

// Deals out a block's shared memory, as offsets in bytes.
class SharedLayout {
 public:
  [[nodiscard]] constexpr int bytes() const { return bytes_; }

 protected:
  constexpr int reserve(int size) {
    next_ += size;
    bytes_ = std::max(bytes_, next_);
    return next_ - size;
  }
  constexpr int reserve_tile(int rows, int columns) { return reserve(2 * rows * columns); }

  // What follows lies over what came before.
  constexpr void start_over() { next_ = 0; }

 private:
  int next_ = 0;
  int bytes_ = 0;
};

struct ForwardLayout : SharedLayout {
  constexpr explicit ForwardLayout(const Tiling& tiling) : q(reserve_tile(tiling.queries, tiling.dims.q)) {
    if (tiling.holds_in_registers) start_over();
    k = reserve_tile(stages * tiling.keys, tiling.dims.q);
    v = reserve_tile(stages * tiling.keys, tiling.dims.v);
  }

  int q;  // and O in the end
  int k = 0;
  int v = 0;
};

// What the backward pass needs to know of a query, beside its rows of Q and dO.
struct alignas(8) QueryStatistics {
  float reference;
  float row_dot;
};

struct BackwardLayout : SharedLayout {
  constexpr explicit BackwardLayout(const Tiling& tiling)
      : k(reserve_tile(tiling.keys, tiling.dims.q)), v(reserve_tile(tiling.keys, tiling.dims.v)) {
    if (tiling.holds_in_registers) start_over();
    q = reserve_tile(stages * tiling.queries, tiling.dims.q);
    d_o = reserve_tile(stages * tiling.queries, tiling.dims.v);
    ds = reserve_tile(tiling.keys, tiling.queries);
    if (tiling.query_splits > 1) p = reserve_tile(tiling.keys, tiling.queries);
    statistics = reserve(stages * tiling.queries * static_cast<int>(sizeof(QueryStatistics)));
  }

  int k;  // and dK in the end
  int v;  // and dV
  int q = 0;
  int d_o = 0;
  int ds = 0;
  int p = 0;
  int statistics = 0;
};

}  // namespace ck::portable
