find_package(Catch2 3 REQUIRED)

add_library(ck_test_support STATIC support/attribute_list.cpp)
target_include_directories(ck_test_support PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_sources(ck_test_support INTERFACE support/no_tuning_cache.cpp)

add_subdirectory(unit)
add_subdirectory(api)
add_subdirectory(conformance)
add_subdirectory(emulator)
if(CKPLAN_HIP)
  add_subdirectory(code_objects)
endif()
