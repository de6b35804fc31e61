sheaf_layer(decoding USES base)
