# Debian 12's CMake is older than nvcc's C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_ARCHITECTURES OFF)
find_package(CUDAToolkit 13 REQUIRED)

set(hopper_kernels fmha_backward.cu fmha_forward.cu fmha_support.cu)
list(TRANSFORM hopper_kernels PREPEND ../../hopper/)
set_source_files_properties(${hopper_kernels} PROPERTIES COMPILE_OPTIONS -gencode=arch=compute_90a,code=sm_90a)

set(backends ${PROJECT_SOURCE_DIR}/src/backends)
add_library(ckplan_cuda MODULE
  module.cpp ${backends}/module_exports.cpp ${backends}/cuda/driver.cpp ${backends}/cuda/runtime.cpp
  ${hopper_kernels})
set_target_properties(ckplan_cuda PROPERTIES CUDA_VISIBILITY_PRESET hidden CUDA_RUNTIME_LIBRARY None)
# Fast math keeps division from calling a subroutine, which would serialise the matrix instructions.
target_compile_options(ckplan_cuda PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:--use_fast_math;--expt-relaxed-constexpr;-Xptxas=--warn-on-spills>")
target_link_libraries(ckplan_cuda PRIVATE ck_base ck_tile CUDA::cudart_static)
# The static runtime stays private, so that it can't clash with the caller's own.
target_link_options(ckplan_cuda PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,defs)
