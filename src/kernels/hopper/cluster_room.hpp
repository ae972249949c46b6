// How many blocks of a launch in clusters run at once. A cluster stays within one part of the card.
#pragma once

#include <algorithm>

namespace ck::hopper {

inline constexpr int largest_cluster = 8;                   // that every card runs
inline constexpr int most_blocks_per_unit_in_clusters = 8;  // however small they are

// Where a multiprocessor has room for so many blocks. The parts are those of an H100, eight of whose 132
// multiprocessors take only pairs.
constexpr int room_in_clusters(int units, int blocks_per_unit, int cluster) {
  if (cluster == 1) return units * blocks_per_unit;
  blocks_per_unit = std::min(blocks_per_unit, most_blocks_per_unit_in_clusters);
  if (cluster == 2) return units * blocks_per_unit;
  const auto clusters_in = [&](int part) { return part * blocks_per_unit / cluster; };
  const int clusters = (2 * clusters_in(18)) + (5 * clusters_in(16)) + clusters_in(8);
  return cluster * std::max(clusters * units / 132, 1);
}

}  // namespace ck::hopper
