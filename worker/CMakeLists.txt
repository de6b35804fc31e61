sheaf_layer(worker USES job PACKAGES hwloc)
