#pragma once

#include "ops/fmha/problem.hpp"

namespace ck::hopper {

// A batch that costs about as much as the problem does. Packed lengths are known only on the device.
struct TypicalBatch {
  explicit TypicalBatch(const fmha::Problem& problem);

  fmha::Shape shape;
  fmha::Visibility visibility;
  int short_sequences = 0;  // that it leaves out. They have few scores, but each needs a tile.
};

// Of the longest sequence that the problem is likely to have.
fmha::Visibility longest_visibility(const fmha::Problem& problem);

// The steps through `streamed` columns at a time that a tile of `rows` takes, if each sees so many on
// average. It meets what its middle row sees and half its own length more, in whole steps.
double mean_whole_steps(double seen, int rows, int streamed, int most_steps);

}  // namespace ck::hopper
