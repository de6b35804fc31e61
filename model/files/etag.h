/* The hub's ETag of a file is its hash: SHA-256 for a large file, and git's id of the blob for any
 * other. Some mirrors send the plain SHA-1 of a file, and some an ETag that is no hash. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

bool etag_is_hash(const char *etag);

/* Fails if the file cannot be read. An ETag that is no hash matches every file. */
bool etag_compare_file(const char *etag, const char *path, bool *is_match, struct error *error);
