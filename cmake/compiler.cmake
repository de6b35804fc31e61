set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

# Assertions guard invariants in every build, so NDEBUG is never defined.
set(CMAKE_C_FLAGS_RELEASE "-O2 -g")
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")

add_compile_definitions(_GNU_SOURCE SHEAF_VERSION="${PROJECT_VERSION}")

# Results must not depend on the compiler: it may neither fuse nor reorder arithmetic.
add_compile_options(-ffp-contract=off -fno-fast-math -fno-math-errno)
# For `#pragma omp simd` on loops without a sum across elements. It links no OpenMP.
add_compile_options("$<$<COMPILE_LANGUAGE:C>:-fopenmp-simd>")
add_compile_options(-Wall -Wextra -Wshadow -Wvla)
add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>")

if(SHEAF_WERROR)
  add_compile_options(-Werror)
endif()

if(SHEAF_SANITIZE)
  # Reports need only line numbers, and the rest of -g and -O2 slow the build.
  add_compile_options(-fsanitize=${SHEAF_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -g1 -O1)
  # The sanitizers' tables are full of addresses. A program at a fixed address need not relocate
  # them each time it starts, and lld links them in a third of the time.
  add_link_options(-fsanitize=${SHEAF_SANITIZE} -fuse-ld=lld
                   $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:-no-pie>)
endif()
