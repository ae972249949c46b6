// Chooses the architecture under the portable tile layer. Each one gives the same sets of names: a machine's
// instructions (see amd.hpp), and its fragments of 16 bits (mfma_fragments.hpp) and of fp32
// (mfma_floats.hpp).
#pragma once

#ifdef __HIP__
#include "tile/arch/amd.hpp"
#include "tile/arch/mfma_floats.hpp"
#include "tile/arch/mfma_fragments.hpp"
#include "tile/arch/tanh.hpp"
#elif defined(__CUDACC__)
#include "tile/arch/sm80.cuh"
#include "tile/arch/sm80_floats.cuh"
#include "tile/arch/sm80_fragments.cuh"
#else
#include "tile/arch/emulator.hpp"
#include "tile/arch/mfma_floats.hpp"
#include "tile/arch/mfma_fragments.hpp"
#include "tile/arch/tanh.hpp"
#endif

// Keeps the loop that follows from being unrolled.
#if defined(__HIP__) || defined(__CUDACC__)
#define CK_ROLLED _Pragma("unroll 1")
#else
#define CK_ROLLED
#endif
