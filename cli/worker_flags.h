/* The flags that say how a worker uses its machine. None of them changes a result. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "cli/arguments.h"
#include "cli/flag.h"
#include "worker/engine.h"

extern const struct flag_group worker_flags;

/* Leaves `threads` and `memory_bytes` at 0 where they were not given. */
bool worker_flags_read(const struct arguments *arguments, struct engine_options *out,
                       struct error *error);

/* Fills in those two with the share of this host that falls to worker `index` of `count`. */
struct engine_options worker_flags_share_host(struct engine_options given, size_t index,
                                              size_t count);
