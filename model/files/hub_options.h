/* How to fetch a model from the hub. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Called as a download advances: first with done_bytes 0, last with done_bytes equal to
 * total_bytes. A download that fails has no such last call. */
typedef void hub_progress_fn(void *context, const char *file, uint64_t done_bytes,
                             uint64_t total_bytes);

/* Zeroed options, like a NULL pointer to them, are the defaults. */
struct hub_options {
    /* Use this commit, whatever revision the name gives; ignored for a folder. Cached files are
     * then not verified, because the job that pinned the commit checks the model's fingerprint. */
    const char *commit;
    /* Ask the hub where a branch or tag points now, even when it is cached, and check the hashes
     * of cached files however large they are. */
    bool refresh;
    /* The repository is a data set. Its branch is always looked up, if the hub is in reach. */
    bool is_dataset;

    hub_progress_fn *progress;
    void *progress_context;
};
