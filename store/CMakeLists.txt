sheaf_layer(store USES job results PACKAGES sqlite3)
