#include "worker/placement.h"

#include <hwloc.h>
#include <hwloc/glibc-sched.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"

/* One NUMA node, or a run of them. */
struct domain {
    cpu_set_t cpus;
    double memory_weight;
    size_t workers;
};

struct domains {
    struct domain *items;
    size_t count;
};

static size_t cores_of(const struct domain *domain)
{
    return (size_t)CPU_COUNT(&domain->cpus);
}

static void divide_evenly(struct host_limits limits, size_t count, struct share *shares)
{
    for (size_t i = 0; i < count; i++) {
        size_t threads = limits.cores / count + (i < limits.cores % count);
        shares[i] = (struct share){.threads = size_max(threads, 1),
                                   .memory_bytes = limits.memory_bytes / count};
    }
}

/* Leaves out a node with no core of its own, such as one of high-bandwidth or CXL memory. */
static struct domains find_nodes(hwloc_topology_t topology, const cpu_set_t *usable)
{
    int node_count = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_NUMANODE);
    struct domains nodes = {.items = memory_allocate((size_t)node_count, sizeof *nodes.items)};
    cpu_set_t unclaimed = *usable;

    for (int i = 0; i < node_count; i++) {
        hwloc_obj_t node = hwloc_get_obj_by_type(topology, HWLOC_OBJ_NUMANODE, (unsigned)i);
        struct domain domain = {.memory_weight = (double)node->attr->numanode.local_memory};
        hwloc_cpuset_to_glibc_sched_affinity(topology, node->cpuset, &domain.cpus,
                                             sizeof domain.cpus);
        CPU_AND(&domain.cpus, &domain.cpus, &unclaimed);
        CPU_XOR(&unclaimed, &unclaimed, &domain.cpus);

        if (cores_of(&domain) > 0) {
            nodes.items[nodes.count++] = domain;
        }
    }
    return nodes;
}

/* A node with no memory borrows its neighbours', so sizes then say nothing about fair shares. */
static void weigh_by_cores_if_need_be(struct domains *nodes)
{
    bool all_have_memory = true;
    for (size_t i = 0; i < nodes->count; i++) {
        all_have_memory = all_have_memory && nodes->items[i].memory_weight > 0;
    }
    for (size_t i = 0; i < nodes->count && !all_have_memory; i++) {
        nodes->items[i].memory_weight = (double)cores_of(&nodes->items[i]);
    }
}

/* Joins neighbours, which hwloc lists side by side, until no more than `most` domains remain. */
static void join_neighbours(struct domains *domains, size_t most)
{
    if (domains->count <= most) {
        return;
    }

    struct domain *runs = memory_allocate(most, sizeof *runs);
    for (size_t i = 0; i < domains->count; i++) {
        struct domain *run = &runs[i * most / domains->count];
        CPU_OR(&run->cpus, &run->cpus, &domains->items[i].cpus);
        run->memory_weight += domains->items[i].memory_weight;
    }

    free(domains->items);
    *domains = (struct domains){.items = runs, .count = most};
}

/* Each domain gets one worker, and each further one goes where it has the most cores. */
static void assign_workers(struct domains *domains, size_t count)
{
    for (size_t i = 0; i < domains->count; i++) {
        domains->items[i].workers = 1;
    }

    for (size_t placed = domains->count; placed < count; placed++) {
        struct domain *best = &domains->items[0];
        for (size_t i = 1; i < domains->count; i++) {
            struct domain *other = &domains->items[i];
            if (cores_of(other) * (best->workers + 1) > cores_of(best) * (other->workers + 1)) {
                best = other;
            }
        }
        best->workers++;
    }
}

static void divide_domains(const struct domains *domains, struct host_limits limits,
                           struct share *shares)
{
    size_t all_cores = 0;
    double all_weight = 0;
    for (size_t i = 0; i < domains->count; i++) {
        all_cores += cores_of(&domains->items[i]);
        all_weight += domains->items[i].memory_weight;
    }

    for (size_t i = 0; i < domains->count; i++) {
        const struct domain *domain = &domains->items[i];
        double memory_bytes = (double)limits.memory_bytes * domain->memory_weight / all_weight;
        struct host_limits part = {.cores = limits.cores * cores_of(domain) / all_cores,
                                   .memory_bytes = (size_t)memory_bytes};
        divide_evenly(part, domain->workers, shares);

        for (size_t worker = 0; worker < domain->workers; worker++, shares++) {
            shares->is_bound = true;
            shares->cpus = domain->cpus;
        }
    }
}

void placement_divide(struct hwloc_topology *topology, const cpu_set_t *usable,
                      struct host_limits limits, size_t count, struct share *shares)
{
    struct domains domains = find_nodes(topology, usable);

    if (domains.count > 1 && count > 1) {
        weigh_by_cores_if_need_be(&domains);
        join_neighbours(&domains, count);
        assign_workers(&domains, count);
        divide_domains(&domains, limits, shares);
    } else {
        divide_evenly(limits, count, shares);
    }
    free(domains.items);
}

void placement_divide_host(struct host_limits limits, size_t count, struct share *shares)
{
    divide_evenly(limits, count, shares);

    /* Reading the topology takes time, and a single worker has the whole host anyway. */
    cpu_set_t usable;
    hwloc_topology_t topology;
    if (count <= 1 || sched_getaffinity(0, sizeof usable, &usable) != 0 ||
        hwloc_topology_init(&topology) != 0) {
        return;
    }

    if (hwloc_topology_load(topology) == 0) {
        placement_divide(topology, &usable, limits, count, shares);
    }
    hwloc_topology_destroy(topology);
}
