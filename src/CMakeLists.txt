# One target per layer. Each links only the layers that it may include:
#   base <- {ops, dispatch, tile} <- backends <- kernels <- api

include(${PROJECT_SOURCE_DIR}/cmake/BuildStamp.cmake)
# Every header that both the core and a GPU module may read.
ckplan_write_build_stamp(${PROJECT_BINARY_DIR}/generated
  base/*.hpp ops/*/*.hpp dispatch/launch.hpp tile/*.hpp backends/*.hpp kernels/hopper/*.hpp kernels/portable/*.hpp)
configure_file(version.hpp.in ${PROJECT_BINARY_DIR}/generated/version.hpp)

add_library(ck_base STATIC base/attributes.cpp base/message.cpp base/tensor_desc.cpp)
target_include_directories(ck_base PUBLIC . ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(ck_base PUBLIC fmt::fmt-header-only)

add_library(ck_ops STATIC
  ops/catalog.cpp ops/op.cpp
  ops/fmha/planner.cpp ops/fmha/problem.cpp ops/fmha/query_rows.cpp ops/fmha/scalars.cpp ops/fmha/schema.cpp
  ops/fmha/slots.cpp
  ops/gemm/operands.cpp ops/gemm/planner.cpp ops/gemm/problem.cpp ops/gemm/schema.cpp ops/gemm/slots.cpp
  ops/gemm/transpose.cpp
  ops/mhc/planner.cpp ops/mhc/problem.cpp ops/mhc/schema.cpp ops/mhc/slots.cpp)
target_link_libraries(ck_ops PUBLIC ck_base)

add_library(ck_dispatch STATIC
  dispatch/dispatcher.cpp dispatch/json.cpp dispatch/kernel_key.cpp dispatch/locked_file.cpp dispatch/problem_key.cpp
  dispatch/race.cpp dispatch/registry.cpp dispatch/tuning_cache.cpp dispatch/tuning_file.cpp)
target_link_libraries(ck_dispatch PUBLIC ck_base Threads::Threads PRIVATE nlohmann_json::nlohmann_json)

add_library(ck_tile INTERFACE)
target_link_libraries(ck_tile INTERFACE ck_base)

add_library(ck_backends STATIC backends/cpu_device.cpp backends/module_loader.cpp backends/placement.cpp)
target_link_libraries(ck_backends PUBLIC ck_ops ck_dispatch ck_tile PRIVATE OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})

add_subdirectory(kernels)

add_library(ck_api STATIC
  api/blueprint.cpp api/describe.cpp api/own_kernel.cpp api/plan.cpp api/scratch.cpp api/tuner.cpp)
target_link_libraries(ck_api PUBLIC ck_kernels)

# JSON is never hot, and compiles far faster so.
set_source_files_properties(api/describe.cpp dispatch/json.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)

add_library(ck_entry_points OBJECT api/entry_points.cpp)
target_link_libraries(ck_entry_points PUBLIC ck_api)

set(version_script ${PROJECT_SOURCE_DIR}/abi/ckplan.map)
add_library(ckplan SHARED)
add_library(ckplan::ckplan ALIAS ckplan)
target_include_directories(ckplan PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(ckplan PRIVATE ck_entry_points)
# nodelete: OpenMP's threads would crash if the library were unloaded under them.
target_link_options(ckplan PRIVATE LINKER:--version-script=${version_script} LINKER:-z,nodelete LINKER:-z,defs)
set_target_properties(ckplan PROPERTIES SOVERSION 1 LINK_DEPENDS ${version_script})

add_subdirectory(cli)
