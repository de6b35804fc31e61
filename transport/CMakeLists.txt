# Messages between processes, over ZeroMQ or MPI, and who may send them.
# It may use proto/ and base/.
if(SHEAF_MPI)
  sheaf_layer(transport USES proto PACKAGES libzmq ompi-c WITHOUT mpi/left_out.c)

  # Compiled all the same, so that it is linted and keeps up with the headers.
  add_library(mpi_left_out OBJECT mpi/left_out.c)
  target_link_libraries(mpi_left_out PRIVATE sheaf_proto)
else()
  sheaf_layer(transport USES proto PACKAGES libzmq WITHOUT mpi/channel.c mpi/world.c)
endif()
