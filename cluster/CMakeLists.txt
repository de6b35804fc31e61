# Running a job on hosts: a local run, worker pools, MPI ranks, a daemon's client, check and verify.
# It may use every layer but cli/. It reports through a listener, and prints nothing.
sheaf_layer(cluster USES daemon worker)
target_link_libraries(sheaf_cluster PUBLIC rt) # timers, before glibc 2.34
