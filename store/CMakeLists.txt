sheaf_layer(store USES job PACKAGES sqlite3)
