cmake_minimum_required(VERSION 3.18)
include(cmake/missing.cmake)
sheaf_require_compiler()
project(sheaf VERSION 0.2.0 LANGUAGES C)

option(SHEAF_TESTS "Build the tests" OFF)
option(SHEAF_MPI "Let the ranks of mpirun and srun share a job; needs Open MPI" ON)
option(SHEAF_WERROR "Treat warnings as errors" OFF)
set(SHEAF_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(GNUInstallDirs)
include(cmake/compiler.cmake)
include(cmake/layers.cmake)

# Lowest first: a layer includes and links only those before it. See docs/architecture.md.
set(SHEAF_LAYERS
  base proto model grammar text decoding transport job store engine results worker daemon cluster cli)
foreach(layer IN LISTS SHEAF_LAYERS)
  add_subdirectory(${layer})
endforeach()

include(cmake/cuda.cmake)

if(SHEAF_TESTS)
  if(NOT CMAKE_CROSSCOMPILING)
    enable_language(CXX) # for the CUDA kernels, which the tests run on the host
  endif()
  enable_testing()
  add_subdirectory(tests)
endif()

if(SKBUILD)
  include(cmake/wheel.cmake)
else()
  include(cmake/install.cmake)
  include(cmake/package.cmake)
endif()
