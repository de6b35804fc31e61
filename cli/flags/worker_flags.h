/* The flags that say how a worker uses its machine. None of them changes a result. */
#pragma once

#include <stdbool.h>

#include "cli/arguments.h"
#include "daemon/dispatch/worker_tags.h"
#include "engine/engine.h"

extern const struct flag_group worker_flags;

/* Leaves `threads` and `memory_bytes` at 0 where they were not given. */
bool worker_flags_read(const struct arguments *arguments, struct engine_options *out,
                       struct error *error);

/* Refuses those that mean nothing to a job on this backend. */
bool worker_flags_check_backend(const struct arguments *arguments, const char *backend,
                                struct error *error);

/* Adds up the values of a repeatable flag that names tags. */
bool worker_flags_read_tags(const struct arguments *arguments, const char *name,
                            struct worker_tags *tags, struct error *error);
