/* A host that runs a pool of workers for a coordinator elsewhere. */
#pragma once

#include "cluster/worker_pool.h"

/* Returns once the workers have drained, which the first signal on `signal_fd` asks of them. A
 * second one kills them, and is stored in `second_signal`. */
bool worker_host_run(const struct worker_pool_options *options, int signal_fd, int *second_signal,
                     struct error *error);
