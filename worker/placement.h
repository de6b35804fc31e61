/* Divides a host's cores and memory among its workers, by NUMA node where there are several.
 *
 * A worker that is kept to one node's cores finds its weights in that node's memory, since the
 * kernel puts a page where it is first touched. */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/host.h"

struct hwloc_topology;

struct share {
    size_t threads; /* at least 1 */
    size_t memory_bytes;
    bool is_bound; /* to `cpus`; otherwise it runs wherever its parent may */
    cpu_set_t cpus;
};

/* Fills `count` shares of the limits, on the cores of this process's affinity mask. */
void placement_divide_host(struct host_limits limits, size_t count, struct share *shares);

/* The same on the `usable` cores of any machine. */
void placement_divide(struct hwloc_topology *topology, const cpu_set_t *usable,
                      struct host_limits limits, size_t count, struct share *shares);
