/* The files and batches of HTTP clients, in the state folder:
 *
 *     http/catalog.db  a record of each
 *     http/files/ID    a file's content, or the input of a batch that is not yet a job
 *
 * A record is the object that clients get, with its "owner", and with what only Sheaf has under
 * "sheaf". Content is written before its record and removed after it, so a crash can leave only
 * content that has no record, which the next start removes. Thread-safe; calls wait for the disk.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <jansson.h>

#include "base/error.h"

/* A record's "object". */
#define RECORD_FILE "file"
#define RECORD_BATCH "batch"

struct catalog;

struct catalog *catalog_open(const char *state_folder, struct error *error);

/* Accepts NULL. */
void catalog_close(struct catalog *catalog);

/* The prefix and 32 hexadecimal digits, to free(). Ids sort in the order of their making, so a list
 * can go on after one that has been deleted. */
char *catalog_new_id(struct catalog *catalog, const char *prefix);

/* To free(). The id must be one that the catalog gave. */
char *catalog_content_path(const struct catalog *catalog, const char *id);
void catalog_remove_content(const struct catalog *catalog, const char *id);

/* Makes the names of new contents durable. */
bool catalog_flush_contents(const struct catalog *catalog, struct error *error);

/* Other threads wait from the one to the other. catalog_end follows even a failed catalog_begin.
 * With `ok` it makes all changes durable, and otherwise undoes them; it returns whether they hold.
 */
bool catalog_begin(struct catalog *catalog, struct error *error);
bool catalog_end(struct catalog *catalog, bool ok, struct error *error);

/* Adds a record, or replaces the one of its id. */
bool catalog_put(struct catalog *catalog, const json_t *record, struct error *error);
bool catalog_remove(struct catalog *catalog, const char *id, struct error *error);

/* Forgets all but the owner's latest `count` batches that have ended. */
bool catalog_trim_batches(struct catalog *catalog, const char *owner, size_t count,
                          struct error *error);

/* Sets `*out` to a new record, or to NULL if there is none. */
bool catalog_get(struct catalog *catalog, const char *id, json_t **out, struct error *error);

/* Each text but `kind` may be NULL. */
struct catalog_query {
    const char *kind;
    const char *owner;
    const char *label; /* a file's purpose, or a batch's input file */
    const char *after; /* an id */
    bool is_ascending;
    size_t limit;
};

/* These return a new array of records. */
json_t *catalog_list(struct catalog *catalog, const struct catalog_query *query,
                     struct error *error);

/* The batches that have not ended and the files that have expired, oldest first. */
json_t *catalog_list_due(struct catalog *catalog, struct error *error);

struct catalog_usage {
    uint64_t files;
    uint64_t open_batches;
    uint64_t bytes; /* each record's "bytes", and the "job_bytes" that it keeps alive */
};

bool catalog_usage(struct catalog *catalog, const char *owner, struct catalog_usage *out,
                   struct error *error);
