/* Copying a daemon's job into a job folder, or bringing an earlier copy up to date. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "cluster/client/client.h"
#include "cluster/listener.h"
#include "store/store.h"

/* Fails for a folder that holds another job, or is a running daemon's. It changes nothing. */
bool job_download_check(const char *job_id, const char *folder, struct error *error);

/* `job_id` may be a prefix of the id. `out` gets the folder's totals. */
bool job_download(struct client *client, const char *job_id, const char *folder,
                  const struct listener *listener, struct totals *out, struct error *error);
