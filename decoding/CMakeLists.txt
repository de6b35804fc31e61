sheaf_layer(decoding USES grammar)
