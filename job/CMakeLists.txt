sheaf_layer(job USES proto model decoding PACKAGES libconfig)
