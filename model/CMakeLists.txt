sheaf_layer(model USES base PACKAGES libcurl libpcre2-8 openblas)
