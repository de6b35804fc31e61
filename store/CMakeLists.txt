# A job's folder: taking rows in, committing results, reading both, and healing damage.
# It may use job/ and what that uses.
sheaf_layer(store USES job PACKAGES sqlite3)
