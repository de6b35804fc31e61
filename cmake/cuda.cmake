# libsheaf-cuda.so, which the cuda backend loads on demand. The sheaf target does not depend on it.
option(SHEAF_CUDA "Build the CUDA module if the toolkit is found" ON)
set(SHEAF_CUDA_ARCHITECTURES "80;90" CACHE STRING
  "Compute capabilities to compile for; newer GPUs compile the last one's code as they load it")

set(modules_folder "${CMAKE_INSTALL_LIBDIR}/sheaf")
file(RELATIVE_PATH modules_from_program "${CMAKE_INSTALL_FULL_BINDIR}"
  "${CMAKE_INSTALL_FULL_LIBDIR}/sheaf")
target_compile_definitions(sheaf_model PRIVATE SHEAF_MODULES_FROM_PROGRAM="${modules_from_program}")

# The tests build the same sources for the host.
set(cuda_folder "${PROJECT_SOURCE_DIR}/model/backend/cuda/module")
file(GLOB SHEAF_CUDA_KERNELS CONFIGURE_DEPENDS "${cuda_folder}/*.cu")
file(GLOB SHEAF_CUDA_HOST_SOURCES CONFIGURE_DEPENDS "${cuda_folder}/*.c")
list(APPEND SHEAF_CUDA_HOST_SOURCES
  "${PROJECT_SOURCE_DIR}/base/error.c" "${PROJECT_SOURCE_DIR}/base/memory.c")

if(NOT SHEAF_CUDA OR SHEAF_SANITIZE)
  return()
endif()
find_package(CUDAToolkit 12 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT TARGET CUDA::cublasLt OR NOT TARGET CUDA::cudart_static)
  message(STATUS "CUDA 12 or later with cuBLAS was not found: this build cannot compute on a GPU")
  return()
endif()

# nvcc is called directly. Enabling CUDA as a language would try it while configuring, which takes
# seconds, and fails the whole build where it rejects the host's compiler.
# Fused multiply-adds are written out, or two unrolled copies of a loop could round differently.
set(nvcc_options -std=c++17 -O3 -lineinfo --fmad=false "-I${PROJECT_SOURCE_DIR}"
  -Xcompiler=-fPIC,-fvisibility=hidden)
foreach(architecture IN LISTS SHEAF_CUDA_ARCHITECTURES)
  list(APPEND nvcc_options -gencode=arch=compute_${architecture},code=sm_${architecture})
endforeach()
list(GET SHEAF_CUDA_ARCHITECTURES -1 newest)
list(APPEND nvcc_options -gencode=arch=compute_${newest},code=compute_${newest})
if(SHEAF_WERROR)
  list(APPEND nvcc_options -Werror=all-warnings)
endif()

file(GLOB cuda_headers CONFIGURE_DEPENDS "${cuda_folder}/*h"
  "${PROJECT_SOURCE_DIR}/model/backend/*.h" "${PROJECT_SOURCE_DIR}/base/logit_summary.h")
set(cuda_objects "")
foreach(kernel IN LISTS SHEAF_CUDA_KERNELS)
  get_filename_component(stem "${kernel}" NAME_WE)
  set(object "${PROJECT_BINARY_DIR}/model/${stem}.cu.o")
  add_custom_command(OUTPUT "${object}" DEPENDS "${kernel}" ${cuda_headers} VERBATIM
    COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" ${nvcc_options} -c "${kernel}" -o "${object}")
  list(APPEND cuda_objects "${object}")
endforeach()

add_library(sheaf_cuda MODULE ${SHEAF_CUDA_HOST_SOURCES} ${cuda_objects})
target_include_directories(sheaf_cuda PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(sheaf_cuda PRIVATE CUDA::cudart_static CUDA::cublasLt stdc++)
target_link_options(sheaf_cuda PRIVATE LINKER:--no-undefined LINKER:--as-needed)
set_target_properties(sheaf_cuda PROPERTIES OUTPUT_NAME sheaf-cuda C_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}" INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS sheaf_cuda LIBRARY DESTINATION "${modules_folder}" COMPONENT cuda OPTIONAL)
