find_package(hwy 1.0.3 REQUIRED)

add_library(ck_cpu_kernels STATIC
  matmul.cpp mixtures.cpp packing.cpp pair_products.cpp row_io.cpp score_features.cpp softmax.cpp
  stack_products.cpp task_grid.cpp thin_products.cpp transpose.cpp
  fmha_backward.cpp fmha_bias_gradient.cpp fmha_forward.cpp fmha_kernels.cpp fmha_query_block.cpp
  fmha_randval.cpp fmha_row_stages.cpp fmha_score_gradients.cpp fmha_scores.cpp fmha_sequences.cpp
  gemm_epilogue.cpp gemm_kernels.cpp gemm_stacked.cpp gemm_stacker.cpp gemm_tiling.cpp gemm_worker.cpp
  mhc_backward.cpp mhc_forward.cpp mhc_kernels.cpp mhc_projection.cpp mhc_sinkhorn.cpp mhc_stream_gradients.cpp)
# GCC vectorises a choice between floats only if comparing them can't trap.
set_source_files_properties(score_features.cpp PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
# Their loops are unrolled by hand, and -O3 would only take longer to compile.
set_source_files_properties(matmul.cpp mixtures.cpp stack_products.cpp thin_products.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
target_link_libraries(ck_cpu_kernels PUBLIC ck_backends PRIVATE hwy::hwy OpenMP::OpenMP_CXX)
# Register blocks need vectors of a fixed length. Highway's other such targets would only repeat these.
target_compile_definitions(ck_cpu_kernels PRIVATE
  "HWY_DISABLED_TARGETS=~(HWY_AVX3|HWY_AVX2|HWY_SSE4|HWY_NEON|HWY_EMU128|HWY_SCALAR)")
