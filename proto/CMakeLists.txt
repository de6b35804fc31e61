# The protobuf schemas of all that is stored or sent, and their framing.
# It may use base/.
sheaf_layer(proto USES base PACKAGES libprotobuf-c)

find_program(PROTOC_C protoc-c)
sheaf_require(PROTOC_C protoc-c)
file(GLOB schemas CONFIGURE_DEPENDS *.proto)
set(generated "${PROJECT_BINARY_DIR}/generated")
file(MAKE_DIRECTORY "${generated}")

foreach(schema IN LISTS schemas)
  get_filename_component(stem "${schema}" NAME_WE)
  add_custom_command(
    OUTPUT "${generated}/${stem}.pb-c.c" "${generated}/${stem}.pb-c.h"
    COMMAND "${PROTOC_C}" "--c_out=${generated}" "-I${CMAKE_CURRENT_SOURCE_DIR}" "${schema}"
    DEPENDS ${schemas}
    VERBATIM)
  target_sources(sheaf_proto PRIVATE "${generated}/${stem}.pb-c.c")
endforeach()

target_include_directories(sheaf_proto SYSTEM PUBLIC "${generated}")
