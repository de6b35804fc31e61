#include "base/slurm.h"

#include <stdlib.h>

#include "base/bounds.h"

enum {
    MEBIBYTE = 1 << 20
};

/* 0 when it is unset or not a number. */
static size_t read_variable(const char *name)
{
    const char *text = getenv(name);
    long number = text ? strtol(text, NULL, 10) : 0;
    return number > 0 ? (size_t)number : 0;
}

/* To Slurm, 0 means all that the node has. */
static void limit_memory(struct host_limits *limits, const char *name, size_t count)
{
    double bytes = (double)read_variable(name) * (double)count * MEBIBYTE;
    if (bytes > 0 && bytes < (double)limits->memory_bytes) {
        limits->memory_bytes = (size_t)bytes;
    }
}

void slurm_tighten(struct host_limits *limits)
{
    size_t cpus = read_variable("SLURM_CPUS_ON_NODE");
    if (cpus > 0) {
        limits->cores = size_min(limits->cores, cpus);
    }

    limit_memory(limits, "SLURM_MEM_PER_NODE", 1);
    limit_memory(limits, "SLURM_MEM_PER_CPU", cpus);
    limit_memory(limits, "SLURM_MEM_PER_GPU", read_variable("SLURM_GPUS_ON_NODE"));
}
