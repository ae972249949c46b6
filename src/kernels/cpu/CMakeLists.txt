find_package(hwy 1.0.3 REQUIRED)

add_library(ck_cpu_kernels STATIC fmha_kernels.cpp)
target_link_libraries(ck_cpu_kernels PUBLIC ck_backends PRIVATE hwy::hwy OpenMP::OpenMP_CXX)
