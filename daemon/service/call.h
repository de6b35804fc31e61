/* A request under way, for the files that answer requests. */
#pragma once

#include "daemon/service/request_context.h"

/* One request, from its arrival to its reply. */
struct call {
    struct background_task task;
    const struct request_context *context;
    const struct verb *verb;
    struct caller caller;
    peer_id client;
    struct reply_listener listener; /* in place of the client, if it has a function */
    Sheaf__Request *request;
    Sheaf__Reply *reply; /* every part from malloc */
    bool ok;
    struct error error;
    bool is_denied; /* for the audit log; the caller is not always told */

    struct hash job_id;
    struct hash upload;
    struct hash updated_id;
    char *updated_folder; /* NULL unless the submission is an update */
    struct queue_entry entry;
    struct queued_job *loaded;
    bool was_unreadable;
    bool was_healed;
    uint64_t removals_at_start;
    size_t workers_at_start;
};

enum request_outcome {
    REQUEST_ANSWERED,
    REQUEST_REFUSED,    /* with the call's error */
    REQUEST_DEFERRED,   /* the client will ask again */
    REQUEST_NEEDS_TASK, /* the verb's `work` is to run as a background task */
};

struct verb {
    const char *action; /* in the audit log */
    enum request_outcome (*begin)(struct call *call);
    bool (*work)(struct call *call); /* on a thread, so it leaves the queue alone */
    void (*end)(struct call *call);  /* optional; after work that succeeded */
    void (*fail)(struct call *call); /* optional; after work that failed */
    bool is_routine;                 /* so it is logged only when it is refused */
};

const struct state *call_state(const struct call *call);

/* The job of that id, if the caller may access it. Otherwise NULL, with the call's error. */
struct queued_job *call_look_up(struct call *call, const char *id);

/* The same for the request's job, which becomes the call's. */
struct queued_job *call_find_job(struct call *call);

/* Puts the priority and the workers' tags that the request names into the call's entry. */
bool call_take_wishes(struct call *call);

/* Replaces the queued job of that id, if any, with the one that the call read from its folder. */
struct queued_job *call_adopt_loaded(struct call *call);
