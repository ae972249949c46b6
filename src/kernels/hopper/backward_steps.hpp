#pragma once

#include <algorithm>

#include "base/integer.hpp"
#include "ops/fmha/visibility.hpp"

namespace ck::hopper {

// The steps of a backward work: each tile of queries, and within it each head of the group.
class Steps {
 public:
  Steps() = default;

  // The `part`th of `parts` equal runs of the steps, which may be empty. The direction doesn't change which
  // steps those are, since the blocks that share a tile of keys may differ in it.
  CK_HOST_DEVICE Steps(fmha::Range query_tiles, bool descends, int group_size, int part, int parts)
      : direction_(descends ? -1 : 1) {
    const int all = query_tiles.size() * group_size;
    const int length = ceil_div(all, parts);
    left_ = std::max(std::min(all - (part * length), length), 0);
    const int start = (part * length) + (descends ? left_ - 1 : 0);
    tile_ = query_tiles.begin + (start / group_size);
    head_ = start % group_size;
  }

  [[nodiscard]] CK_HOST_DEVICE bool empty() const { return left_ == 0; }
  [[nodiscard]] CK_HOST_DEVICE int tile() const { return tile_; }
  [[nodiscard]] CK_HOST_DEVICE int head_in_group() const { return head_; }
  [[nodiscard]] CK_HOST_DEVICE bool descends() const { return direction_ < 0; }
  [[nodiscard]] CK_HOST_DEVICE bool is_last() const { return left_ == 1; }

  // Says whether there is another.
  CK_HOST_DEVICE bool advance(int group_size) {
    head_ += direction_;
    if (head_ < 0 || head_ == group_size) {
      head_ -= direction_ * group_size;
      tile_ += direction_;
    }
    return --left_ > 0;
  }

 private:
  int tile_ = 0;
  int left_ = 0;
  int direction_ = 1;
  int head_ = 0;
};

}  // namespace ck::hopper
