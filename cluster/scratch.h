/* A private folder that lasts for one run. It holds the coordinator's socket, and the store of a
 * job without --out. A lock marks it as in use, so what a killed run leaves, the next removes. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Zero-initialised is closed. */
struct scratch {
    char *folder;
    char *job_folder; /* not yet made */
    char *endpoint;
    int lock_fd;
};

/* Under $TMPDIR; under /tmp if that is unset, or too long for the path of a socket. */
bool scratch_open(struct scratch *scratch, struct error *error);

/* Removes the folder with all that it holds. */
void scratch_close(struct scratch *scratch);
