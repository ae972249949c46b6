add_subdirectory(cpu)

add_library(ck_kernels STATIC builtin.cpp portable/fmha_kernels.cpp)
target_link_libraries(ck_kernels PUBLIC ck_backends PRIVATE ck_cpu_kernels)
