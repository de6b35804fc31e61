# Messages between processes, over ZeroMQ or MPI, and who may send them.
# It may use proto/ and base/.
sheaf_layer(transport USES proto PACKAGES libzmq ompi-c)
