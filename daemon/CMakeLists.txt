sheaf_layer(daemon USES job PACKAGES libmicrohttpd sqlite3)
