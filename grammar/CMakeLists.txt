sheaf_layer(grammar USES base)
