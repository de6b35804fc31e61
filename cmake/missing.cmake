# Stops a build that lacks a tool or a library, and says what to install.

# Fails unless the variable `found` is true.
function(sheaf_require found what)
  if(${found})
    return()
  endif()

  file(READ "${CMAKE_SOURCE_DIR}/scripts/packages.sh" script)
  string(REGEX MATCH "build_packages=\\(([^)]*)\n\\)" unused "${script}")
  string(REGEX REPLACE "[ \n]+" " " packages "${CMAKE_MATCH_1}")
  # CMake does not fold a line that starts with a space, so the command can be copied.
  message(FATAL_ERROR
    "Building Sheaf needs ${what}, which was not found. On Debian 12, Ubuntu 24.04 or later, run\n"
    " sudo apt install${packages}\n"
    "Elsewhere, install their equivalents, or Sheaf's wheel, which needs none of them.")
endfunction()

# For before project(), whose own message names nothing to install.
function(sheaf_require_compiler)
  if(NOT CMAKE_C_COMPILER AND NOT CMAKE_TOOLCHAIN_FILE AND NOT DEFINED ENV{CC})
    find_program(SHEAF_SOME_COMPILER NAMES cc gcc clang PATHS ENV PATH)
    sheaf_require(SHEAF_SOME_COMPILER "a C compiler")
  endif()
endfunction()
