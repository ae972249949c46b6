add_subdirectory(cpu)

# The descriptions of the GPU kernels are plain C++ in the core, so that any machine can plan for any target.
add_library(ck_kernels STATIC
  builtin.cpp hopper/fmha_kernels.cpp hopper/fmha_schedules.cpp hopper/staged_tensor.cpp portable/fmha_kernels.cpp)
target_link_libraries(ck_kernels PUBLIC ck_backends PRIVATE ck_cpu_kernels)

if(NOT CKPLAN_CUDA)
  return()
endif()

# Debian 12's CMake is older than nvcc's C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_ARCHITECTURES OFF)
find_package(CUDAToolkit 13 REQUIRED)

add_library(ckplan_cuda MODULE
  cuda_module.cpp ../backends/cuda/cuda_device.cpp ../backends/cuda/driver.cpp
  hopper/fmha_backward.cu hopper/fmha_forward.cu hopper/fmha_support.cu)
set_target_properties(ckplan_cuda PROPERTIES CUDA_VISIBILITY_PRESET hidden CUDA_RUNTIME_LIBRARY None)
# Fast math keeps division from calling a subroutine, which would serialise the matrix instructions.
target_compile_options(ckplan_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-gencode=arch=compute_90a,code=sm_90a;\
--use_fast_math;--expt-relaxed-constexpr;-Xptxas=--warn-on-spills>")
target_link_libraries(ckplan_cuda PRIVATE ck_base ck_tile CUDA::cudart_static)
# The static runtime stays private, so that it can't clash with the caller's own.
target_link_options(ckplan_cuda PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,defs)
