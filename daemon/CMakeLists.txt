sheaf_layer(daemon USES job PACKAGES sqlite3)
