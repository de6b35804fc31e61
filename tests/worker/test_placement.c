#include <hwloc.h>

#include "base/memory.h"
#include "tests/support/test.h"
#include "worker/placement.h"

#define GIBIBYTE ((size_t)1 << 30)
#define TWO_NODES "package:2 [numa(memory=64GB)] core:8 pu:1"

enum {
    MOST_WORKERS = 8
};

struct division {
    struct share shares[MOST_WORKERS];
};

static cpu_set_t cpus_between(int first, int last)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    for (int cpu = first; cpu <= last; cpu++) {
        CPU_SET(cpu, &cpus);
    }
    return cpus;
}

/* The limits are that many cores and 24 GiB. */
static struct division divide(const char *machine, cpu_set_t usable, size_t cores, size_t count)
{
    hwloc_topology_t topology;
    assert_int_equal(hwloc_topology_init(&topology), 0);
    assert_int_equal(hwloc_topology_set_synthetic(topology, machine), 0);
    assert_int_equal(hwloc_topology_load(topology), 0);

    struct division division;
    struct host_limits limits = {.cores = cores, .memory_bytes = 24 * GIBIBYTE};
    placement_divide(topology, &usable, limits, count, division.shares);
    hwloc_topology_destroy(topology);
    return division;
}

static void assert_bound(const struct share *share, int first, int last, size_t threads,
                         size_t gibibytes)
{
    cpu_set_t expected = cpus_between(first, last);
    assert_true(share->is_bound);
    assert_true(CPU_EQUAL(&share->cpus, &expected));
    assert_int_equal(share->threads, threads);
    assert_int_equal(share->memory_bytes, gibibytes * GIBIBYTE);
}

static void one_node_is_divided_evenly_and_binds_nobody(void **state)
{
    (void)state;
    struct division division = divide("core:8 pu:1", cpus_between(0, 7), 8, 3);

    const size_t threads[] = {3, 3, 2};
    for (size_t i = 0; i < ARRAY_LENGTH(threads); i++) {
        assert_false(division.shares[i].is_bound);
        assert_int_equal(division.shares[i].threads, threads[i]);
        assert_int_equal(division.shares[i].memory_bytes, 8 * GIBIBYTE);
    }
}

static void a_single_worker_has_every_node(void **state)
{
    (void)state;
    struct division division = divide(TWO_NODES, cpus_between(0, 15), 16, 1);
    assert_false(division.shares[0].is_bound);
    assert_int_equal(division.shares[0].threads, 16);
}

static void no_worker_straddles_two_nodes(void **state)
{
    (void)state;
    struct division division = divide(TWO_NODES, cpus_between(0, 15), 16, 3);
    assert_bound(&division.shares[0], 0, 7, 4, 6);
    assert_bound(&division.shares[1], 0, 7, 4, 6);
    assert_bound(&division.shares[2], 8, 15, 8, 12);
}

static void fewer_workers_than_nodes_take_neighbouring_nodes(void **state)
{
    (void)state;
    const char *machine = "package:2 group:2 [numa(memory=8GB)] core:2 pu:2";
    struct division division = divide(machine, cpus_between(0, 15), 16, 2);
    assert_bound(&division.shares[0], 0, 7, 8, 12);
    assert_bound(&division.shares[1], 8, 15, 8, 12);
}

static void workers_go_where_the_mask_leaves_cores(void **state)
{
    (void)state;
    struct division division = divide(TWO_NODES, cpus_between(6, 13), 8, 4);
    assert_bound(&division.shares[0], 6, 7, 2, 12);
    for (size_t i = 1; i < 4; i++) {
        assert_bound(&division.shares[i], 8, 13, 2, 4);
    }

    division = divide(TWO_NODES, cpus_between(8, 15), 8, 2);
    assert_false(division.shares[0].is_bound);
}

static void a_quota_lowers_the_threads_but_never_to_none(void **state)
{
    (void)state;
    assert_bound(&divide(TWO_NODES, cpus_between(0, 15), 6, 2).shares[1], 8, 15, 3, 12);
    assert_bound(&divide(TWO_NODES, cpus_between(0, 15), 1, 2).shares[1], 8, 15, 1, 12);
}

static void a_second_memory_beside_the_same_cores_is_no_node(void **state)
{
    (void)state;
    const char *machine = "package:2 [numa(memory=64GB)] [numa(memory=8GB)] core:4 pu:1";
    struct division division = divide(machine, cpus_between(0, 7), 8, 2);
    assert_bound(&division.shares[0], 0, 3, 4, 12);
    assert_bound(&division.shares[1], 4, 7, 4, 12);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_node_is_divided_evenly_and_binds_nobody),
        cmocka_unit_test(a_single_worker_has_every_node),
        cmocka_unit_test(no_worker_straddles_two_nodes),
        cmocka_unit_test(fewer_workers_than_nodes_take_neighbouring_nodes),
        cmocka_unit_test(workers_go_where_the_mask_leaves_cores),
        cmocka_unit_test(a_quota_lowers_the_threads_but_never_to_none),
        cmocka_unit_test(a_second_memory_beside_the_same_cores_is_no_node),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
