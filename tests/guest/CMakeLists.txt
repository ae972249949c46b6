# The library as a guest in someone else's process: short of memory or GPUs, given wrong pointers, and at its limits.
add_compile_options(-O1)

add_executable(ckplan_limits limits.cpp)
target_link_libraries(ckplan_limits PRIVATE ckplan ck_test_support)
add_test(NAME guest_limits COMMAND ckplan_limits)

if(CKPLAN_CUDA)
  add_subdirectory(../mock_gpu mock_gpu)
  ckplan_add_mocked_program(ckplan_absence absence.cpp)
  ckplan_add_mocked_program(ckplan_contexts contexts.cpp)
  ckplan_add_mocked_program(ckplan_failures failures.cpp heap.cpp)
  ckplan_add_mocked_program(ckplan_pointers pointers.cpp)
  foreach(name absence contexts failures pointers)
    target_link_libraries(ckplan_${name} PRIVATE ck_test_support)
    add_test(NAME guest_${name} COMMAND ckplan_${name})
  endforeach()
  set_tests_properties(guest_failures PROPERTIES ENVIRONMENT "OMP_NUM_THREADS=3;OMP_WAIT_POLICY=passive")
endif()
