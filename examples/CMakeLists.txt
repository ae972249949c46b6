add_executable(example_attention attention.c)
target_link_libraries(example_attention PRIVATE ckplan::ckplan m)
set_target_properties(example_attention PROPERTIES OUTPUT_NAME attention)

add_test(NAME example_attention COMMAND example_attention)
