# Each tests/LAYER/**/test_NAME.c is a cmocka program, test_LAYER_NAME, linked with that layer and
# with the other C files under tests/LAYER and tests/support. It runs in the tests folder.
pkg_check_modules(cmocka REQUIRED QUIET IMPORTED_TARGET cmocka)
add_compile_options(-g1) # line numbers are enough here, and quicker to build

foreach(layer IN LISTS SHEAF_LAYERS)
  file(GLOB_RECURSE programs CONFIGURE_DEPENDS ${layer}/test_*.c)
  file(GLOB_RECURSE support CONFIGURE_DEPENDS ${layer}/*.c support/*.c)
  list(FILTER support EXCLUDE REGEX "/test_[^/]*$")
  sheaf_prepare_kernels(support)

  add_library(support_${layer} STATIC ${support})
  target_link_libraries(support_${layer} PUBLIC sheaf_${layer} PkgConfig::cmocka)

  foreach(program IN LISTS programs)
    get_filename_component(stem "${program}" NAME_WE)
    string(REGEX REPLACE "^test_" "test_${layer}_" name "${stem}")
    add_executable(${name} "${program}")
    target_link_libraries(${name} PRIVATE support_${layer})
    if(NOT name STREQUAL test_model_conformance)
      add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
    endif()
  endforeach()
endforeach()

# The conformance suite is long, so it runs in parts.
function(add_conformance_test part)
  add_test(NAME test_model_conformance_${part} COMMAND test_model_conformance ${ARGN}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
endfunction()
add_conformance_test(native native)
add_conformance_test(int8 int8)
add_conformance_test(openblas openblas)
add_conformance_test(cuda cuda --skip model_bits_*)
add_conformance_test(cuda_bits cuda --only model_bits_*)

target_link_libraries(support_results PUBLIC support_store)
target_link_libraries(support_daemon PUBLIC support_store)

# This one has a model of its own, whose cache records what was written to it.
target_link_options(test_engine_blocks PRIVATE LINKER:--wrap=model_shape,--wrap=model_open_cache
  LINKER:--wrap=model_copy_block,--wrap=model_discard_block)

if(NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(cuda_shim)
  add_dependencies(test_model_conformance cuda_shim)
  add_dependencies(test_model_cuda cuda_shim)
endif()

# It includes a file of kernels.
set_source_files_properties(model/backend/reencoded.c PROPERTIES COMPILE_OPTIONS "${KERNEL_FLAGS}")

# The simulation joins the dispatcher to the workers' pending work, and takes over the log.
file(GLOB simulation CONFIGURE_DEPENDS simulation/*.c)
add_executable(test_simulation ${simulation})
target_link_libraries(test_simulation PRIVATE support_base sheaf_daemon sheaf_worker)
target_link_options(test_simulation PRIVATE LINKER:--wrap=log_write)
add_test(NAME test_simulation COMMAND test_simulation)

# Programs that the Python tests run.
add_executable(logits tools/logits.c)
target_link_libraries(logits PRIVATE support_model)

add_executable(render_template tools/render_template.c)
target_link_libraries(render_template PRIVATE sheaf_text)

add_executable(read_calls tools/read_calls.c)
target_link_libraries(read_calls PRIVATE sheaf_text)

add_executable(settings_page tools/settings_page.c)
target_link_libraries(settings_page PRIVATE sheaf_decoding)
add_test(NAME test_settings_page
  COMMAND sh -c "\"$0\" | diff docs/reference/settings.md -" $<TARGET_FILE:settings_page>
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")

add_executable(constraint tools/constraint.c grammar/verdict.c)
target_link_libraries(constraint PRIVATE sheaf_grammar)

# A make-believe device, which takes the place of every backend in a program that links it.
add_library(deferred OBJECT tools/deferred/device.c tools/deferred/queue.c decoding/summary.c)
target_link_libraries(deferred PUBLIC sheaf_engine)
target_link_options(deferred INTERFACE LINKER:--wrap=backend_find)

add_executable(sheaf_deferred ../cli/main.c)
target_link_libraries(sheaf_deferred PRIVATE deferred sheaf_cli)

add_executable(test_deferred_engine engine/test_engine.c)
target_link_libraries(test_deferred_engine PRIVATE deferred support_engine)
add_test(NAME test_deferred_engine COMMAND test_deferred_engine cancelled_*
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")

add_executable(load_workers tools/load_workers.c)
target_link_libraries(load_workers PRIVATE sheaf_worker)
add_library(stall_disk MODULE tools/stall_disk.c)
add_library(kill_at_step MODULE tools/kill_at_step.c)
add_library(no_locks MODULE tools/no_locks.c)
add_library(granted_locks MODULE tools/granted_locks.c)
add_library(emulated_exec MODULE tools/emulated_exec.c)

# The program that `scripts/bench masks` runs.
add_executable(mask_times EXCLUDE_FROM_ALL tools/mask_times.c)
target_link_libraries(mask_times PRIVATE sheaf_decoding)

# Fuzzing finds little without AddressSanitizer, so other builds only tell clang-tidy its flags.
if(SHEAF_SANITIZE MATCHES "address")
  add_subdirectory(fuzz)
else()
  add_subdirectory(fuzz EXCLUDE_FROM_ALL)
endif()

include(release.cmake)
