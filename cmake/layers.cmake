find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# Makes the library sheaf_NAME from every C file under the current folder.
#   USES      lower layers
#   PACKAGES  pkg-config packages
# A file named *_avx512.c or *_avx2.c is compiled for that instruction set, and only on x86-64.
function(sheaf_layer name)
  cmake_parse_arguments(LAYER "" "" "USES;PACKAGES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")

  foreach(source IN LISTS sources)
    if(source MATCHES "_avx(2|512)\\.c$" AND NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
      list(REMOVE_ITEM sources "${source}")
    elseif(source MATCHES "_avx512\\.c$")
      set_source_files_properties("${source}" PROPERTIES COMPILE_OPTIONS
        "-mavx512f;-mavx512dq;-mavx512bw;-mavx512vl;-mfma;-mf16c")
    elseif(source MATCHES "_avx2\\.c$")
      set_source_files_properties("${source}" PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma;-mf16c")
    elseif(source MATCHES "_portable\\.c$" AND SHEAF_SANITIZE)
      # Optimising their unrolled lanes, each with its checks, takes the compiler minutes.
      set_source_files_properties("${source}" PROPERTIES COMPILE_OPTIONS "-Og;-g1")
    endif()
  endforeach()

  add_library(sheaf_${name} STATIC ${sources})
  target_include_directories(sheaf_${name} PUBLIC "${PROJECT_SOURCE_DIR}")

  foreach(layer IN LISTS LAYER_USES)
    target_link_libraries(sheaf_${name} PUBLIC sheaf_${layer})
  endforeach()
  foreach(package IN LISTS LAYER_PACKAGES)
    string(REGEX REPLACE ">=.*" "" bare "${package}")
    pkg_check_modules(${bare} REQUIRED QUIET IMPORTED_TARGET GLOBAL ${package})
    target_link_libraries(sheaf_${name} PUBLIC PkgConfig::${bare})
  endforeach()
endfunction()
