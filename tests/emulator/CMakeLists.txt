# The HIP module's own sources, built for the host over a stand-in for the runtime and the hardware.
find_package(Boost REQUIRED CONFIG COMPONENTS context)

# The library loads modules from its own folder, so a copy of it lies beside the emulated one.
set(emulated ${PROJECT_BINARY_DIR}/emulated)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${emulated})

add_library(ck_emulator SHARED bank_conflicts.cpp compute_unit.cpp instructions.cpp runtime.cpp)
set_target_properties(ck_emulator PROPERTIES CXX_VISIBILITY_PRESET default)
target_include_directories(ck_emulator PUBLIC . .. ${PROJECT_SOURCE_DIR}/src)
target_compile_options(ck_emulator PRIVATE -O3 -fno-semantic-interposition -fno-plt)
target_link_libraries(ck_emulator PRIVATE Boost::context fmt::fmt-header-only OpenMP::OpenMP_CXX)

ckplan_add_hip_module(ckplan_emulated_hip CXX "gfx90a;gfx942;gfx950")
target_compile_options(ckplan_emulated_hip_portable PRIVATE -O2 -fno-plt)
target_link_libraries(ckplan_emulated_hip PRIVATE ck_emulator)

add_custom_command(OUTPUT ${emulated}/libckplan.so.1 DEPENDS ckplan
  COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:ckplan> ${emulated}/libckplan.so.1)
add_custom_target(ckplan_emulated ALL DEPENDS ${emulated}/libckplan.so.1 ckplan_emulated_hip)

add_executable(ckplan_emulator_tests machine_test.cpp module_test.cpp tuning_test.cpp)
target_link_libraries(ckplan_emulator_tests PRIVATE
  ckplan ck_emulator ck_test_support Catch2::Catch2WithMain nlohmann_json::nlohmann_json)

add_test(NAME emulator COMMAND ckplan_emulator_tests)
add_test(NAME emulator_check COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_check.py)
add_test(NAME conformance_emulator COMMAND ckplan_conformance --device hip:0 --require-device --work-limit 1e9)
set_tests_properties(emulator emulator_check conformance_emulator PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=${emulated})
# Of the three, gfx90a is the hardest to get right, since it flushes denormals.
set_property(TEST conformance_emulator APPEND PROPERTY ENVIRONMENT CKPLAN_EMULATOR_DEVICES=gfx90a)
set_property(TEST emulator APPEND PROPERTY ENVIRONMENT CKPLAN_EMULATOR_DEVICES=gfx1100,gfx942:sramecc+:xnack-)
set_property(TEST emulator_check APPEND PROPERTY ENVIRONMENT CKPLAN_COMMAND=$<TARGET_FILE:ckplan_cli>)
