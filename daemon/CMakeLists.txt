sheaf_layer(daemon USES results transport PACKAGES libmicrohttpd)
