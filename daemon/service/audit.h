/* The audit log: audit.jsonl in the state folder, with a line of JSON for each thing that someone
 * did or was refused. A thread of its own writes it, so no caller waits for the disk. Thread-safe.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "daemon/service/caller.h"

enum {
    AUDIT_FILE_BYTES = 64 << 20,
    AUDIT_OLDER_FILES = 4,         /* audit.jsonl.1, the latest, and so on */
    AUDIT_BACKLOG_BYTES = 4 << 20, /* of lines not yet written; any more are only counted */
    AUDIT_TEXT_BYTES = 512,        /* longer texts are cut */
};

enum audit_outcome {
    AUDIT_DONE,
    AUDIT_FAILED, /* the request was bad, or the daemon could not carry it out */
    AUDIT_DENIED, /* the caller may not do that */
};

/* The texts may hold any bytes. */
struct audit_event {
    const struct caller *caller; /* its name is empty for someone unknown */
    const char *action;
    const char *job; /* NULL for none, as with `detail` */
    enum audit_outcome outcome;
    const char *detail; /* what else was acted on, or why it was not done */
};

struct audit;

/* A file that has reached `file_bytes` becomes the first of the older ones. */
struct audit *audit_open(const char *state_folder, uint64_t file_bytes, struct error *error);

/* Accepts NULL for `audit`. */
void audit_record(struct audit *audit, const struct audit_event *event);

/* Writes what is left. Accepts NULL. */
void audit_close(struct audit *audit);
