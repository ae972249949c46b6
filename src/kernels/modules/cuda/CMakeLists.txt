# Debian 12's CMake is older than nvcc's C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_ARCHITECTURES OFF)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_RUNTIME_LIBRARY None)
find_package(CUDAToolkit 13 REQUIRED)

add_compile_options($<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>)

ckplan_add_module(ckplan_cuda cuda)
target_link_libraries(ckplan_cuda PRIVATE CUDA::cudart_static)

set(hopper_kernels fmha_backward_bf16.cu fmha_backward_fp16.cu fmha_forward_bf16.cu fmha_forward_fp16.cu
  fmha_repack.cu fmha_rows.cu fmha_score_layouts.cu fmha_tickets.cu)
list(APPEND hopper_kernels gemm_bf16.cu gemm_fp16.cu gemm_list.cu)
list(TRANSFORM hopper_kernels PREPEND ../../hopper/)
target_sources(ckplan_cuda PRIVATE ../../../backends/cuda/driver.cpp ${hopper_kernels})
# Fast math keeps division from calling a subroutine, which would serialise the matrix instructions.
target_compile_options(ckplan_cuda BEFORE PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--use_fast_math>)
target_compile_options(ckplan_cuda PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:-gencode=arch=compute_90a,code=sm_90a>")

# Later cards compile the PTX when they first need it.
ckplan_add_portable_kernels(ckplan_cuda CUDA)
get_target_property(portable_sources ckplan_cuda_portable SOURCES)
set(frame_source ${PROJECT_SOURCE_DIR}/src/kernels/portable/gemm_frame.hip)
list(REMOVE_ITEM portable_sources ${frame_source})
set_property(SOURCE ${portable_sources} PROPERTY COMPILE_OPTIONS -arch=compute_80 -code=sm_80,sm_90,compute_80)
# Hopper starts the sum of the splits early, and only its own PTX can wait for the kernel before.
set_property(SOURCE ${frame_source} PROPERTY COMPILE_OPTIONS
  -gencode=arch=compute_80,code=[sm_80,compute_80] -gencode=arch=compute_90,code=sm_90)
# GEMM goes without fast math, which flushes the denormals of fp32 and keeps only 11 bits of tanh.
list(FILTER portable_sources INCLUDE REGEX "/fmha_[^/]*$")
set_property(SOURCE ${portable_sources} APPEND PROPERTY COMPILE_OPTIONS --use_fast_math)
