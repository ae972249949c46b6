# Unless the user names others, the architectures are all of the three that the compiler knows.
include(CheckCompilerFlag)

if(DEFINED CMAKE_HIP_ARCHITECTURES)
  enable_language(HIP)
else()
  set(CMAKE_HIP_ARCHITECTURES gfx90a gfx942)
  enable_language(HIP)
  check_compiler_flag(HIP --offload-arch=gfx950 hip_knows_gfx950)
  if(hip_knows_gfx950)
    list(APPEND CMAKE_HIP_ARCHITECTURES gfx950)
  endif()
endif()
