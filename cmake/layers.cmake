find_package(PkgConfig)
sheaf_require(PKG_CONFIG_FOUND pkg-config)
find_package(Threads REQUIRED)

set(ISA_FLAGS_avx2 -mavx2 -mfma -mf16c)
set(ISA_FLAGS_avx2vnni ${ISA_FLAGS_avx2} -mavxvnni)
set(ISA_FLAGS_avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma -mf16c)
set(ISA_FLAGS_avx512vnni ${ISA_FLAGS_avx512} -mavx512vnni)
set(ISA_FLAGS_amx ${ISA_FLAGS_avx512vnni} -mamx-tile -mamx-int8)
# GCC's first scheduling pass would move all of a tile's loads forward, and then spill its sums.
set(ISA_FLAGS_neon $<$<C_COMPILER_ID:GNU>:-fno-schedule-insns>)
set(ISA_FLAGS_neondot ${ISA_FLAGS_neon} -march=armv8.2-a+dotprod)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(PROCESSOR_ISAS avx2 avx2vnni avx512 avx512vnni amx)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(PROCESSOR_ISAS neon neondot)
endif()

if(SHEAF_SANITIZE)
  # Optimising the kernels' unrolled loops, with a check at each step, takes the compiler minutes.
  # Clang's -Og still unrolls them.
  set(KERNEL_FLAGS $<IF:$<C_COMPILER_ID:Clang>,-O0,-Og>)
else()
  # Tracking their variables for a debugger is slow too, and changes no instruction.
  set(KERNEL_FLAGS -O2 -g1)
endif()

# Gives each file of a list the flags that its name asks for. One that is named for an instruction
# set, such as *_avx2.c, is compiled for it, or taken off the list if this processor has no such set.
function(sheaf_prepare_kernels list_name)
  set(sources ${${list_name}})
  foreach(source IN LISTS sources)
    if(source MATCHES "_(avx[0-9a-z]+|amx|neon[0-9a-z]*)\\.c$")
      if(CMAKE_MATCH_1 IN_LIST PROCESSOR_ISAS)
        set_source_files_properties("${source}" PROPERTIES COMPILE_OPTIONS
          "${ISA_FLAGS_${CMAKE_MATCH_1}};${KERNEL_FLAGS}")
      else()
        list(REMOVE_ITEM sources "${source}")
      endif()
    elseif(source MATCHES "_portable\\.c$")
      set_source_files_properties("${source}" PROPERTIES COMPILE_OPTIONS "${KERNEL_FLAGS}")
    endif()
  endforeach()
  set(${list_name} ${sources} PARENT_SCOPE)
endfunction()

# Makes the library sheaf_NAME from every C file under the current folder, but for the CUDA module.
#   USES      lower layers
#   PACKAGES  pkg-config packages
#   WITHOUT   files to leave out, from the current folder
function(sheaf_layer name)
  cmake_parse_arguments(LAYER "" "" "USES;PACKAGES;WITHOUT" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
  list(FILTER sources EXCLUDE REGEX "/main\\.c$|/cuda/module/")
  foreach(file IN LISTS LAYER_WITHOUT)
    list(REMOVE_ITEM sources "${CMAKE_CURRENT_SOURCE_DIR}/${file}")
  endforeach()
  sheaf_prepare_kernels(sources)

  add_library(sheaf_${name} STATIC ${sources})
  target_include_directories(sheaf_${name} PUBLIC "${PROJECT_SOURCE_DIR}")

  foreach(layer IN LISTS LAYER_USES)
    target_link_libraries(sheaf_${name} PUBLIC sheaf_${layer})
  endforeach()
  foreach(package IN LISTS LAYER_PACKAGES)
    string(REGEX REPLACE ">=.*" "" bare "${package}")
    pkg_check_modules(${bare} QUIET IMPORTED_TARGET GLOBAL ${package})
    sheaf_require(${bare}_FOUND "the library ${package}")
    target_link_libraries(sheaf_${name} PUBLIC PkgConfig::${bare})
  endforeach()
endfunction()
