/* The tokens by which HTTP clients say who they are. Each is a file in the state folder's tokens/,
 * named by its SHA-256; the token itself is kept nowhere. Every check reads that file, so tokens
 * come and go while the daemon runs. The calls wait for the disk, on any thread or process. */
#pragma once

#include <stdbool.h>

#include <jansson.h>

#include "base/error.h"
#include "daemon/service/caller.h"

/* Returns a new token to free(), once it is durable. It makes the state folder if need be. */
char *bearer_tokens_create(const char *state_folder, const struct caller *holder,
                           struct error *error);

/* Gives the holder as it was made. False for a token that was never made, or is revoked. */
bool bearer_tokens_identify(const char *state_folder, const char *token, struct caller *out);

/* A new array of {"id", "name", "admin", "created", "hash"}, oldest first. */
json_t *bearer_tokens_list(const char *state_folder, struct error *error);

/* Revokes the token of that id, or all of that name. Returns a new array of them, never empty. */
json_t *bearer_tokens_revoke(const char *state_folder, const char *name_or_id, struct error *error);
