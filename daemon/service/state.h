/* The daemon's state folder:
 *
 *     sheaf.state  its format version
 *     audit.jsonl  who did what
 *     jobs/ID/     a job folder, with its queue.json
 *     tokens/      hashes of HTTP clients' tokens
 *     http/        their files and batches
 *     uploads/     rows that clients are sending
 *     scratch/     jobs that are being made or removed; emptied at each start
 *
 * Only the daemon's user may enter these folders, whatever the umask.
 *
 * A job enters and leaves jobs/ by one rename, so a crash leaves it whole or absent. The calls wait
 * for the disk. Threads may share a state, as long as each job is changed by one at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/hash.h"
#include "daemon/dispatch/worker_tags.h"
#include "daemon/service/caller.h"
#include "store/folder_lock.h"

enum {
    /* A folder stays at version 1 until it holds a job that a Sheaf of that version would mistake:
     * one of another owner than the daemon's user, or one that asks for workers' tags. */
    STATE_FORMAT_VERSION = 2,
    STATE_FIRST_VERSION = 1,
    STATE_TAG_BYTES = 200,
};

/* What the queue keeps about a job, beside its store. */
struct queue_entry {
    char owner[OWNER_NAME_BYTES + 1];
    int priority;        /* among its owner's jobs */
    int shared_priority; /* against other owners' */
    struct worker_tags worker_tags;
    bool is_cancelled;
    int64_t submitted_ms; /* since 1970 */
    char tag[STATE_TAG_BYTES + 1];
    struct hash token; /* of the command that submitted it */
};

struct state {
    char *user; /* the daemon's, who owns the jobs that name no owner */
    char *folder;
    char *mark;
    char *jobs;
    char *uploads;
    char *scratch;
    struct folder_lock *lock;
};

/* Makes the folder if need be, and makes it private. ERROR_BAD_INPUT when another daemon or user
 * has it, it holds other files, or it is of a newer format. Close `state` whether or not this
 * succeeds. */
bool state_open(struct state *state, const char *folder, struct error *error);
void state_close(struct state *state);

/* Makes a private folder at the path `part`, and the state folder that holds it, unless they are
 * there. It takes no lock, so a daemon may be running. */
bool state_make_part(const char *state_folder, const char *part, struct error *error);

/* Fails for a job folder in the state folder of a live daemon. The daemon opens a job only to serve
 * it, so the job's own lock file would let a second writer in. */
bool state_check_outside(const char *job_folder, struct error *error);

/* To free(). Ids are numbers here, so that no text from a client becomes a path. */
char *state_job_folder(const struct state *state, struct hash id);

/* An array to free(). */
struct hash *state_list_jobs(const struct state *state, size_t *count, struct error *error);

/* Makes a folder under scratch/ a job. If there is one of that id, both stay as they are. */
bool state_add_job(const struct state *state, const char *folder, struct hash id,
                   struct error *error);

bool state_remove_job(const struct state *state, struct hash id, struct error *error);

/* Even on failure `out` has an owner, who is then the daemon's user. */
bool queue_entry_read(const struct state *state, const char *job_folder, struct queue_entry *out,
                      struct error *error);

/* Durable once it returns. */
bool queue_entry_write(const struct state *state, const char *job_folder,
                       const struct queue_entry *entry, struct error *error);
