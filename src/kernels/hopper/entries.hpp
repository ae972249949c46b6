// The compiled Hopper kernels, as the CUDA module lists them.
#pragma once

#include <vector>

#include "backends/cuda/cuda_device.hpp"

namespace ck::hopper {

void add_forward_entries(std::vector<cuda::Entry>& entries);
void add_backward_entries(std::vector<cuda::Entry>& entries);
void add_support_entries(std::vector<cuda::Entry>& entries);

}  // namespace ck::hopper
