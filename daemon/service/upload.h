/* The rows of a submission, as they gather in a file under uploads/. The file's size is all that is
 * kept of an upload, so it goes on after a restart of either side. The calls wait for the disk. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/hash.h"
#include "daemon/service/state.h"
#include "service.pb-c.h"

/* Checks the submission's fields, which may be NULL, and gives the name of the caller's upload. */
bool upload_name(const struct caller *caller, const Sheaf__Submission *submission, struct hash *out,
                 struct error *error);

/* To free(). */
char *upload_path(const struct state *state, struct hash name);

uint64_t upload_size(const struct state *state, struct hash name);

/* Keeps the request's bytes if they follow those that have arrived, and otherwise ignores them. */
bool upload_append(const struct state *state, struct hash name, const Sheaf__Request *request,
                   struct error *error);

/* Removes the uploads that have not grown for that long. */
void upload_remove_abandoned(const struct state *state, uint64_t age_seconds);
