# Sharing jobs among workers: the coordinator, the dispatcher, the job queue, metrics and HTTP.
# It may use results/, transport/ and what they use, but no engine.
sheaf_layer(daemon USES results transport PACKAGES libcrypto libmicrohttpd sqlite3)
