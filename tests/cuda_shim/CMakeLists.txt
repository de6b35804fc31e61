# The CUDA module's own sources, built for the host against the shim: see shim.h.
file(GLOB shim CONFIGURE_DEPENDS *.c)
set_source_files_properties(${SHEAF_CUDA_KERNELS} PROPERTIES
  LANGUAGE CXX COMPILE_OPTIONS "-xc++;-Wno-unknown-pragmas;-fno-strict-aliasing;-g1;-O1")
# AddressSanitizer takes a switch of stacks for a function that never returned.
set_source_files_properties(fibre.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)

add_library(cuda_shim MODULE ${shim} ${SHEAF_CUDA_HOST_SOURCES} ${SHEAF_CUDA_KERNELS})
target_include_directories(cuda_shim PRIVATE include "${PROJECT_SOURCE_DIR}")
target_link_libraries(cuda_shim PRIVATE Threads::Threads m)
set_target_properties(cuda_shim PROPERTIES
  C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden CXX_STANDARD 17
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
if(NOT SHEAF_SANITIZE)
  target_compile_options(cuda_shim PRIVATE -fsanitize=alignment -fsanitize-undefined-trap-on-error)
endif()
