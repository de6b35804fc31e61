/* The flags that say how `sheaf run` spreads a job over workers. `sheaf check` takes them too, so
 * that one command line serves both. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "cli/arguments.h"
#include "cluster/local_cluster.h"
#include "job/spec.h"

extern const struct flag_group run_flags;

/* Reads them, and the worker and listening flags; the other members of `out` stay as they are. */
bool run_flags_read(const struct arguments *arguments, struct cluster_options *out,
                    struct error *error);

/* Refuses run and worker flags that would have no effect on this job. */
bool run_flags_check_job(const struct arguments *arguments, const struct job_spec *spec,
                         struct error *error);

/* Reads --lease-seconds alone, which `sheaf serve` has too. */
bool run_flags_read_lease(const struct arguments *arguments, uint64_t *lease_ms,
                          struct error *error);
