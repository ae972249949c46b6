#pragma once

// Marks a function that the CPU and every GPU back end share.
#if defined(__CUDACC__) || defined(__HIP__)
#define CK_HOST_DEVICE __host__ __device__ __attribute__((always_inline)) inline
#else
#define CK_HOST_DEVICE inline
#endif
