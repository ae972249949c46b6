set(CMAKE_HIP_STANDARD 20)
set(CMAKE_HIP_VISIBILITY_PRESET hidden)

ckplan_add_hip_module(ckplan_hip HIP "${CMAKE_HIP_ARCHITECTURES}")
target_compile_options(ckplan_hip_portable PRIVATE -Wall -Wextra -Wshadow)
# The host code goes through the C++ compiler, like the library that it talks to.
target_include_directories(ckplan_hip SYSTEM PRIVATE ${CMAKE_HIP_COMPILER_ROCM_ROOT}/include)
target_compile_definitions(ckplan_hip PRIVATE __HIP_PLATFORM_AMD__)
