sheaf_layer(decoding USES base)

# Inlined and instrumented, the portable vectors take minutes to compile.
if(SHEAF_SANITIZE)
  set_source_files_properties(kernels/kernels_portable.c PROPERTIES COMPILE_OPTIONS -fno-inline)
endif()
