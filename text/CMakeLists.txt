sheaf_layer(text USES model PACKAGES libpcre2-8)
