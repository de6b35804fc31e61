/* A file of the catalog, from its record's making to its removal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <jansson.h>

#include "base/error.h"
#include "daemon/http/site.h"

struct stored_file {
    const char *id;
    const char *owner;
    const char *filename; /* UTF-8 */
    const char *purpose;
    uint64_t size_bytes;
    int64_t lifetime_seconds; /* 0 keeps it until it is deleted */
};

/* A new record, made now. */
json_t *stored_file_record(const struct stored_file *file);

/* Removes the record and its content. A file that holds a batch's results takes that batch's job
 * with it, unless someone has resumed the job. */
bool stored_file_remove(const struct http_site *site, const struct caller *caller,
                        const json_t *record, struct error *error);
