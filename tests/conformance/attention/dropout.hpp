// Dropout's decisions. The oracle doesn't know how they are drawn, so it is told what RANDVAL shows.
#pragma once

#include <ckplan/ckplan.hpp>

#include "conformance/attention/case.hpp"

namespace ck::test {

struct DropoutStream {
  int64_t seed;
  int64_t offset;

  void set_in(ckplan::Plan& plan) const;
};

// Both need more than 32 bits.
inline constexpr DropoutStream usual_stream{0x1234'5678'9abc, 0x7'0000'0005};

// 1 for each score that is kept. They come from a problem that shares nothing with the case but its rate and
// its count of scores, since nothing else may affect them.
HostTensor<float> draw_kept_scores(const Case& problem, const std::string& device,
                                   DropoutStream stream = usual_stream);

}  // namespace ck::test
