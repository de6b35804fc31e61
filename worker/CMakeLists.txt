sheaf_layer(worker USES engine transport PACKAGES hwloc)
