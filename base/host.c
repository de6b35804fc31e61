#include "base/host.h"

#include <limits.h>
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"

enum {
    KERNEL_FILE_BYTES = 1 << 16,
    MAX_CPUS = 8192,

    /* Positions in /proc/self/statm, which counts pages. */
    STATM_SIZE = 0,
    STATM_DATA = 5,
};

/* The file's word at `position` as a number; 0 for "max", -1 or nothing, which mean no limit. */
static size_t read_number(const char *folder, const char *name, int position)
{
    char *path = memory_format("%s/%s", folder, name);
    char *text = file_read_text(path, KERNEL_FILE_BYTES);

    char *next = text;
    long long number = 0;
    for (int i = 0; i <= position; i++) {
        number = strtoll(next, &next, 10);
    }

    free(text);
    free(path);
    return number > 0 ? (size_t)number : 0;
}

static void limit_cores(struct host_limits *limits, size_t quota_us, size_t period_us)
{
    /* Rounded down: threads that wait for each other suffer when any of them is throttled. */
    if (quota_us > 0 && period_us > 0) {
        limits->cores = size_min(limits->cores, quota_us < period_us ? 1 : quota_us / period_us);
    }
}

static void limit_memory(struct host_limits *limits, size_t bytes)
{
    if (bytes > 0) {
        limits->memory_bytes = size_min(limits->memory_bytes, bytes);
    }
}

static void read_group(struct host_limits *limits, const char *folder)
{
    limit_cores(limits, read_number(folder, "cpu.max", 0), read_number(folder, "cpu.max", 1));
    limit_memory(limits, read_number(folder, "memory.max", 0));
    limit_memory(limits, read_number(folder, "memory.high", 0));

    limit_cores(limits, read_number(folder, "cpu.cfs_quota_us", 0),
                read_number(folder, "cpu.cfs_period_us", 0));
    limit_memory(limits, read_number(folder, "memory.limit_in_bytes", 0));
}

/* Reads a line "ID:CONTROLLERS:/GROUP". Version 2 names no controllers, and lies at the root. */
static void read_hierarchy(struct host_limits *limits, const char *root, char *line)
{
    strsep(&line, ":");
    const char *controllers = strsep(&line, ":");
    if (!line) {
        return;
    }

    char *folder = memory_format("%s/%s%s", root, controllers, line);
    char *group = folder + strlen(folder) - strlen(line);
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        read_group(limits, folder);
    }
    free(folder);
}

struct host_limits host_read_limits(const char *membership_path, const char *root)
{
    struct host_limits limits = {.cores = SIZE_MAX, .memory_bytes = SIZE_MAX};
    char *membership = file_read_text(membership_path, KERNEL_FILE_BYTES);

    for (char *rest = membership; rest;) {
        read_hierarchy(&limits, root, strsep(&rest, "\n"));
    }

    free(membership);
    return limits;
}

/* 0 when it is unset or not a number. */
static size_t read_variable(const char *name)
{
    const char *text = getenv(name);
    long number = text ? strtol(text, NULL, 10) : 0;
    return number > 0 ? (size_t)number : 0;
}

/* To Slurm, 0 means all that the node has. */
static void limit_memory_by(struct host_limits *limits, const char *name, size_t count)
{
    double bytes = (double)read_variable(name) * (double)count * MEGABYTE;
    if (bytes > 0 && bytes < (double)limits->memory_bytes) {
        limits->memory_bytes = (size_t)bytes;
    }
}

void host_apply_slurm(struct host_limits *limits)
{
    size_t cpus = read_variable("SLURM_CPUS_ON_NODE");
    if (cpus > 0) {
        limits->cores = size_min(limits->cores, cpus);
    }

    limit_memory_by(limits, "SLURM_MEM_PER_NODE", 1);
    limit_memory_by(limits, "SLURM_MEM_PER_CPU", cpus);
    limit_memory_by(limits, "SLURM_MEM_PER_GPU", read_variable("SLURM_GPUS_ON_NODE"));
}

struct host_limits host_limits(void)
{
    struct host_limits limits = host_read_limits("/proc/self/cgroup", "/sys/fs/cgroup");
    host_apply_slurm(&limits);
    return limits;
}

size_t host_cores(void)
{
    cpu_set_t mask[MAX_CPUS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof mask, mask) != 0) {
        return 1;
    }
    return size_min((size_t)CPU_COUNT_S(sizeof mask, mask), host_limits().cores);
}

size_t host_memory_bytes(void)
{
    const char *label = "MemAvailable:";
    char *report = file_read_text("/proc/meminfo", KERNEL_FILE_BYTES);
    const char *line = strstr(report, label);

    size_t bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    if (line) {
        bytes = strtoull(line + strlen(label), NULL, 10) * 1024;
    }

    free(report);
    return size_min(bytes, host_limits().memory_bytes);
}

static size_t room_under(int resource, int statm_position)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) {
        return SIZE_MAX;
    }

    size_t used_bytes =
        read_number("/proc/self", "statm", statm_position) * (size_t)sysconf(_SC_PAGESIZE);
    return limit.rlim_cur - size_min(limit.rlim_cur, used_bytes);
}

size_t host_mappable_bytes(void)
{
    return size_min(room_under(RLIMIT_AS, STATM_SIZE), room_under(RLIMIT_DATA, STATM_DATA));
}

char *host_process_name(int process_id)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    return memory_format("%s:%d", host, process_id);
}
