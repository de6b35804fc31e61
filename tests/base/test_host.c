#include "tests/support/test.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/host.h"
#include "base/memory.h"

static void put(const char *root, const char *group, const char *name, const char *text)
{
    struct error error = {0};
    char *folder = memory_format("%s/%s", root, group);
    char *path = memory_format("%s/%s", folder, name);

    test_require(file_make_folders(folder, &error), &error);
    test_require(file_replace(path, text, strlen(text), &error), &error);
    free(path);
    free(folder);
}

static struct host_limits read_limits(const char *root, const char *membership)
{
    put(root, ".", "membership", membership);
    char *path = memory_format("%s/membership", root);
    struct host_limits limits = host_read_limits(path, root);
    free(path);
    return limits;
}

static void the_tightest_ancestor_counts_in_version_2(void **state)
{
    put(*state, ".", "cpu.max", "250000 100000\n");
    put(*state, "job", "memory.max", "4096\n");
    put(*state, "job/step", "cpu.max", "max 100000\n");
    put(*state, "job/step", "memory.max", "max\n");

    struct host_limits limits = read_limits(*state, "0::/job/step\n");
    assert_int_equal(limits.cores, 2);
    assert_int_equal(limits.memory_bytes, 4096);
}

static void version_1_has_a_tree_for_each_controller(void **state)
{
    put(*state, "cpu,cpuacct/job", "cpu.cfs_quota_us", "50000\n");
    put(*state, "cpu,cpuacct/job", "cpu.cfs_period_us", "100000\n");
    put(*state, "memory", "memory.limit_in_bytes", "8192\n");

    struct host_limits limits = read_limits(*state, "5:memory:/hidden\n4:cpu,cpuacct:/job\n");
    assert_int_equal(limits.cores, 1);
    assert_int_equal(limits.memory_bytes, 8192);
}

static void no_file_means_no_limit(void **state)
{
    put(*state, "cpu", "cpu.cfs_quota_us", "-1\n");
    put(*state, "cpu", "cpu.cfs_period_us", "100000\n");

    struct host_limits limits = read_limits(*state, "1:cpu:/\n0::/\n");
    assert_true(limits.cores == SIZE_MAX && limits.memory_bytes == SIZE_MAX);
}

static void slurm_limits_what_no_cgroup_does(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        const char *value;
        size_t mebibytes;
    } cases[] = {
        {"SLURM_MEM_PER_NODE", "500", 500},   {"SLURM_MEM_PER_CPU", "300", 1200},
        {"SLURM_MEM_PER_GPU", "100", 200},    {"SLURM_MEM_PER_NODE", "0", 2048},
        {"SLURM_MEM_PER_NODE", "9000", 2048},
    };
    setenv("SLURM_CPUS_ON_NODE", "4", 1);
    setenv("SLURM_GPUS_ON_NODE", "2", 1);

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct host_limits limits = {.cores = 64, .memory_bytes = (size_t)2048 << 20};
        setenv(cases[i].name, cases[i].value, 1);
        host_apply_slurm(&limits);
        unsetenv(cases[i].name);

        assert_int_equal(limits.cores, 4);
        assert_int_equal(limits.memory_bytes, cases[i].mebibytes << 20);
    }

    setenv("SLURM_MEM_PER_NODE", "1", 1);
    assert_int_equal(host_memory_bytes(), 1 << 20);
}

int main(void)
{
    struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tightest_ancestor_counts_in_version_2),
        cmocka_unit_test(version_1_has_a_tree_for_each_controller),
        cmocka_unit_test(no_file_means_no_limit),
        cmocka_unit_test(slurm_limits_what_no_cgroup_does),
    };
    for (size_t i = 0; i < ARRAY_LENGTH(tests); i++) {
        tests[i].setup_func = test_folder_setup;
        tests[i].teardown_func = test_folder_teardown;
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
