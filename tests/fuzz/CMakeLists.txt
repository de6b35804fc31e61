# Each NAME.c is a libFuzzer program, fuzz_NAME, with seeds/NAME and dictionaries/NAME.dict.
#
# libFuzzer is linked as a plain library, so the short runs below need no build of their own: they
# use whichever compiler and sanitizers the tests have. scripts/fuzz makes a build with coverage.
find_program(CLANG clang-14)
execute_process(
  COMMAND "${CLANG}" -print-file-name=libclang_rt.fuzzer-${CMAKE_SYSTEM_PROCESSOR}.a
  OUTPUT_VARIABLE libfuzzer OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT EXISTS "${libfuzzer}")
  message(STATUS "The libFuzzer of clang-14 is missing, so the fuzz targets are not built")
  return()
endif()
find_program(PROTOC protoc REQUIRED)

add_library(support_fuzz STATIC
  support/exchange.c support/harness.c support/reading.c support/walk.c ../grammar/verdict.c)
target_compile_definitions(support_fuzz PRIVATE FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
target_link_libraries(support_fuzz PUBLIC sheaf_job)
add_custom_target(fuzzers)

# Sets `files` to a target's seeds, which it puts in the folder seeds/NAME of the build. Those that
# are protobuf's text are packed on the way.
function(gather_seeds name files)
  file(GLOB sources CONFIGURE_DEPENDS seeds/${name}/*)
  file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/seeds/${name}")

  foreach(source IN LISTS sources)
    get_filename_component(stem "${source}" NAME_WE)
    set(seed "${CMAKE_CURRENT_BINARY_DIR}/seeds/${name}/${stem}")
    set(convert cat)
    if(source MATCHES "\\.txtpb$")
      set(convert "${PROTOC}" --encode=sheaf.Exchange "-I${PROJECT_SOURCE_DIR}/proto"
        "-I${CMAKE_CURRENT_SOURCE_DIR}/support" exchange.proto)
    endif()
    add_custom_command(OUTPUT "${seed}" COMMAND ${convert} < "${source}" > "${seed}"
      DEPENDS "${source}")
    list(APPEND seeds "${seed}")
  endforeach()
  set(${files} ${seeds} PARENT_SCOPE)
endfunction()

# The test tries every seed, and then mutants until it has made `runs` in all. It also fails if no
# input is accepted, since the seeds have then gone stale.
function(fuzz_target name runs)
  gather_seeds(${name} files)
  add_executable(fuzz_${name} ${name}.c ${files})
  target_link_libraries(fuzz_${name} PRIVATE "${libfuzzer}" support_fuzz stdc++)
  add_dependencies(fuzzers fuzz_${name})

  if(NOT SHEAF_SANITIZE MATCHES "address")
    return()
  endif()
  list(JOIN files "," seeds)
  add_test(NAME fuzz_${name} COMMAND fuzz_${name} -seed=1 -runs=${runs} -mutate_depth=2
    -close_fd_mask=2 -verbosity=0 -print_funcs=0 "-seed_inputs=${seeds}"
    "-dict=${CMAKE_CURRENT_SOURCE_DIR}/dictionaries/${name}.dict")
  set_tests_properties(fuzz_${name} PROPERTIES FAIL_REGULAR_EXPRESSION "accepted 0 of")
endfunction()

fuzz_target(safetensors 3000)
fuzz_target(gguf 300)
fuzz_target(adapter_config 1000)
fuzz_target(tokenizer 2000)
fuzz_target(jinja 5000)
fuzz_target(template 1000)
fuzz_target(regex 1000)
fuzz_target(grammar 2000)
fuzz_target(schema 2000)
fuzz_target(rows 2000)
fuzz_target(job_file 1000)
fuzz_target(daemon 50)
fuzz_target(worker 50)

target_sources(fuzz_gguf PRIVATE ../model/forward.c)
foreach(name daemon worker)
  target_sources(fuzz_${name} PRIVATE support/exchange_mutator.c)
  target_link_libraries(fuzz_${name} PRIVATE sheaf_${name})
endforeach()
foreach(name safetensors adapter_config tokenizer schema rows)
  target_sources(fuzz_${name} PRIVATE support/json_mutator.c)
endforeach()
