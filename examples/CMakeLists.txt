add_executable(example_attention attention.c)
target_link_libraries(example_attention PRIVATE ckplan::ckplan m)
set_target_properties(example_attention PROPERTIES OUTPUT_NAME attention)

add_test(NAME example_attention COMMAND example_attention)

add_executable(example_own_kernel own_kernel.c)
target_link_libraries(example_own_kernel PRIVATE ckplan::ckplan)
set_target_properties(example_own_kernel PROPERTIES OUTPUT_NAME own_kernel)

add_test(NAME example_own_kernel COMMAND example_own_kernel)
set_tests_properties(example_own_kernel PROPERTIES
  PASS_REGULAR_EXPRESSION "^n = 1, by my_matrix_vector: 14 32\nn = 2, by cpu_[a-z0-9_]+: 22 28 49 64\n$")
