/* Which models a daemon or a worker opens for other people's jobs: any hub name, and folders that
 * lie inside its roots once links and ".." are resolved. Immutable once filled. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "sheaf.pb-c.h"

/* Zero-initialised allows hub names alone. */
struct model_roots {
    char **folders; /* absolute, without links */
    size_t count;
    size_t capacity;
};

/* ERROR_BAD_INPUT unless the folder exists. */
bool model_roots_add(struct model_roots *roots, const char *folder, struct error *error);

/* Allows one model, by a name from path_settle_model. */
void model_roots_allow(struct model_roots *roots, const char *location);

void model_roots_free(struct model_roots *roots);

/* ERROR_BAD_INPUT for a name that is not allowed. NULL roots allow every name. */
bool model_roots_check(const struct model_roots *roots, const char *name, struct error *error);

/* Checks every model and adapter of a seal, which covers those that settings and rows name. `seal`
 * may be NULL or incomplete, as it came from the wire. */
bool model_roots_check_seal(const struct model_roots *roots, const Sheaf__Seal *seal,
                            struct error *error);
