sheaf_layer(cluster USES daemon worker)
