/* The contents of a repository's files, each kept under its ETag. A blob appears only whole, with
 * its size and hash checked. Locks spare a second download, and nothing else depends on them. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "model/files/hub_client.h"

struct blob_store {
    char *folder;
    char *lock_folder;
};

/* Puts a described file in the store, unless a sound copy is there. */
bool blob_fetch(const struct blob_store *store, struct hub_client *client, const char *name,
                const struct hub_file *file, struct error *error);
