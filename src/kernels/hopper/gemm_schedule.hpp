#pragma once

#include <memory>

#include "dispatch/kernel.hpp"
#include "kernels/hopper/gemm_cost.hpp"

namespace ck::hopper {

// `entry` must outlive the schedule.
std::unique_ptr<Schedule> schedule_gemm(std::string_view entry, const GemmTiling& tiling,
                                        const gemm::Problem& problem, const Target& target);

}  // namespace ck::hopper
