# One worker process, which feeds an engine from a daemon, and the supervisor that starts it.
# It may use engine/, transport/ and what they use, but no store.
sheaf_layer(worker USES engine transport PACKAGES hwloc)
