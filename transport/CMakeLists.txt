sheaf_layer(transport USES proto PACKAGES libzmq ompi-c)
