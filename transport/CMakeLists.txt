# Messages between processes, over ZeroMQ or MPI, and who may send them.
# It may use proto/ and base/.
if(SHEAF_MPI)
  sheaf_layer(transport USES proto PACKAGES libzmq ompi-c WITHOUT mpi/left_out.c)
else()
  sheaf_layer(transport USES proto PACKAGES libzmq WITHOUT mpi/channel.c mpi/world.c)
endif()
