// How many blocks of a launch in clusters run at once. A cluster stays within one part of the card.
#pragma once

#include <algorithm>

namespace ck::hopper {

inline constexpr int largest_cluster = 8;                   // that every card runs
inline constexpr int most_blocks_per_unit_in_clusters = 8;  // however small they are

// Where a multiprocessor has room for so many blocks.
constexpr int room_in_clusters(int units, int blocks_per_unit, int cluster) {
  if (cluster == 1) return units * blocks_per_unit;
  blocks_per_unit = std::min(blocks_per_unit, most_blocks_per_unit_in_clusters);
  if (cluster == 2) return units * blocks_per_unit;
  // The parts of the cards with 132 multiprocessors, eight of which take only pairs.
  const auto clusters_in = [&](int part) { return part * blocks_per_unit / cluster; };
  if (units == 132) return cluster * ((2 * clusters_in(18)) + (5 * clusters_in(16)) + clusters_in(8));
  // A cluster too many would double the time, so each part of another card may just fail to hold one more.
  const int parts = (units + 15) / 16;
  return cluster * std::max(((units * blocks_per_unit) - (parts * (cluster - 1))) / cluster, 1);
}

}  // namespace ck::hopper
