# What scripts/test builds and runs without sanitizers: see docs/reference/testing.md.

# The layers that have kernels, which only this build optimises. The CUDA shim is slow, so each of
# its tests runs in one build.
get_directory_property(tests TESTS)
list(FILTER tests INCLUDE REGEX "^test_(base|model|decoding)_")
list(FILTER tests EXCLUDE REGEX "_cuda")
set_tests_properties(${tests} PROPERTIES LABELS release)
set_tests_properties(test_model_conformance_cuda_bits PROPERTIES LABELS release_only)

# Their programs, and the tools that the end-to-end tests run or load.
add_custom_target(release_tests)
add_dependencies(release_tests sheaf manual test_model_conformance)
if(TARGET sheaf_cuda)
  add_dependencies(release_tests sheaf_cuda)
endif()

get_directory_property(targets BUILDSYSTEM_TARGETS)
foreach(target IN LISTS targets)
  get_target_property(is_excluded ${target} EXCLUDE_FROM_ALL)
  if(target IN_LIST tests OR NOT (is_excluded OR target MATCHES "^(test_|support_|release_tests$)"))
    add_dependencies(release_tests ${target})
  endif()
endforeach()
