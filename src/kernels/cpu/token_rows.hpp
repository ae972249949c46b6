#pragma once

#include <algorithm>

#include "ops/fmha/arguments.hpp"

namespace ck::cpu {

// An empty result has size 0 and still lies inside `bounds`.
constexpr Range clamp(Range range, Range bounds) {
  const int begin = std::clamp(range.begin, bounds.begin, bounds.end);
  return {begin, std::clamp(range.end, begin, bounds.end)};
}

// Tokens of one sequence as the rows of a matrix. The query heads that share a head of keys take turns, row
// by row, so that even a single query makes a tile, and keys are loaded once for all of them.
struct TokenRows {
  int batch = 0;
  int first_head = 0;
  int heads = 1;
  Range range{};  // row r is position r / heads

  struct Token {
    int index;  // counted from range.begin
    int position;
    int head;
  };

  struct Iterator {
    Token token;
    Range heads;

    Token operator*() const { return token; }
    bool operator!=(int end_index) const { return token.index != end_index; }
    void operator++() {
      ++token.index;
      if (++token.head < heads.end) return;
      token.head = heads.begin;
      ++token.position;
    }
  };

  static TokenRows queries(const fmha::Shape& shape, int batch, int key_head) {
    const int group = shape.group_size();
    return {batch, key_head * group, group, {0, shape.seqlen_q * group}};
  }

  static TokenRows keys(const fmha::Shape& shape, int batch, int key_head) {
    return {batch, key_head, 1, {0, shape.seqlen_k}};
  }

  [[nodiscard]] int size() const { return range.size(); }
  [[nodiscard]] Range positions() const { return {range.begin / heads, (range.end + heads - 1) / heads}; }

  [[nodiscard]] TokenRows within(Range rows) const { return {batch, first_head, heads, clamp(rows, range)}; }
  [[nodiscard]] TokenRows block(int index, int length) const {
    return within({range.begin + (index * length), range.begin + ((index + 1) * length)});
  }
  [[nodiscard]] TokenRows at_positions(Range wanted) const {
    const Range held = clamp(wanted, positions());
    return within({held.begin * heads, held.end * heads});
  }

  // The rows on either side of a part of these.
  [[nodiscard]] TokenRows before(const TokenRows& part) const {
    return within({range.begin, part.range.begin});
  }
  [[nodiscard]] TokenRows after(const TokenRows& part) const { return within({part.range.end, range.end}); }

  [[nodiscard]] Iterator begin() const {
    return {{0, range.begin / heads, first_head + (range.begin % heads)}, {first_head, first_head + heads}};
  }
  [[nodiscard]] int end() const { return size(); }
};

// Some queries against some keys.
struct Tile {
  TokenRows queries;
  TokenRows keys;
};

}  // namespace ck::cpu
