# Fails where a file includes a layer that its own may not.
#   cmake -DSOURCES=src -P cmake/CheckLayers.cmake
cmake_minimum_required(VERSION 3.25)

set(below_base)
set(below_ops base)
set(below_dispatch base)
set(below_tile base)
set(below_backends base ops dispatch tile)
set(below_kernels ${below_backends} backends)
set(below_api ${below_kernels} kernels)
set(below_cli)  # the public headers alone

cmake_path(ABSOLUTE_PATH SOURCES)
file(GLOB_RECURSE sources RELATIVE ${SOURCES} ${SOURCES}/*pp ${SOURCES}/*.h ${SOURCES}/*.cu ${SOURCES}/*.cuh
     ${SOURCES}/*.hip)
if(NOT sources)
  message(FATAL_ERROR "${SOURCES} holds no sources")
endif()

set(layer_include "^#include \"([^/\"]+)/")
foreach(source IN LISTS sources)
  string(REGEX MATCH "^[^/]+" layer ${source})
  file(STRINGS ${SOURCES}/${source} includes REGEX ${layer_include})
  foreach(include IN LISTS includes)
    string(REGEX MATCH ${layer_include} ignored "${include}")
    if(NOT CMAKE_MATCH_1 STREQUAL layer AND NOT CMAKE_MATCH_1 IN_LIST below_${layer})
      message(SEND_ERROR "${source} has ${include}, but ${CMAKE_MATCH_1} is not below ${layer}")
    endif()
  endforeach()
endforeach()
