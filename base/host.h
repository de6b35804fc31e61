/* What this process may use of its machine. Containers and batch schedulers grant less than the
 * machine has, through the affinity mask and cgroups (version 1 or 2). */
#pragma once

#include <stddef.h>

/* The cores of the affinity mask, or fewer under a CPU quota. At least 1. */
size_t host_cores(void);

/* The memory that the machine has available now, or the cgroup's limit where that is less. */
size_t host_memory_bytes(void);

/* How much more this process may map under `ulimit -v` and `ulimit -d`, which count memory whether
 * or not it is touched. SIZE_MAX when neither is set. */
size_t host_mappable_bytes(void);

/* The tightest limits of this process's cgroup, its ancestors and its Slurm allocation; SIZE_MAX
 * where there is none. */
struct host_limits {
    size_t cores;
    size_t memory_bytes;
};

struct host_limits host_limits(void);

/* Reads them from a file like /proc/self/cgroup and a tree like /sys/fs/cgroup. */
struct host_limits host_read_limits(const char *membership_path, const char *root);

/* Lowers them to what Slurm's environment says it has granted, which many sites do not enforce. */
void host_apply_slurm(struct host_limits *limits);

/* The machine's name and the process id, as in "node7:4242", to free(). */
char *host_process_name(int process_id);
