/* Copying a daemon's job into a job folder, or bringing an earlier copy up to date. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "cluster/client/client.h"
#include "cluster/listener.h"
#include "store/store.h"

/* The header of a daemon's job, with its totals, for the caller to free. `job_id` may be a prefix
 * of the id, here and in job_download. */
Sheaf__JobHeader *job_download_header(struct client *client, const char *job_id,
                                      struct error *error);

struct download_target {
    const char *folder;
    bool is_update; /* another job that the folder holds is replaced, as by `run --update` */
};

/* Fails for a folder that cannot take the job, or is a running daemon's. It changes nothing. */
bool job_download_check(const char *job_id, struct download_target target, struct error *error);

/* `out` gets the folder's totals. */
bool job_download(struct client *client, const char *job_id, struct download_target target,
                  const struct listener *listener, struct totals *out, struct error *error);
