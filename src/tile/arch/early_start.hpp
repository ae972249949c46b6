// For a portable kernel that Hopper may launch while the one before it still runs.
#pragma once

#include "tile/arch/wave.hpp"

namespace ck::tile {

// Returns once that kernel's results are there. Other architectures never start a kernel before that.
CK_DEVICE void await_earlier_results() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

}  // namespace ck::tile
