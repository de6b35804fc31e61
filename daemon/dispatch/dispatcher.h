/* Serves jobs to workers over one transport. It routes messages by job, decides which worker serves
 * which job, runs each job's coordinator, and drives each job's store from a thread of its own, so
 * that no call here but dispatcher_destroy ever waits for a disk. The caller owns the loop:
 *
 *     for (;;) {
 *         dispatcher_wait(dispatcher, others, other_count);
 *         dispatcher_poll(dispatcher);
 *     }
 *
 * Not thread-safe. Callbacks run within dispatcher_poll, and may call anything but that and
 * dispatcher_destroy. Strings and headers in what it reports last until the next poll. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "store/store.h"
#include "transport/transport.h"
#include "wire.pb-c.h"

enum {
    DISPATCHER_WAIT_DESCRIPTORS = TRANSPORT_WAIT_DESCRIPTORS - 1,
};

/* Jobs */

enum job_state {
    JOB_WAITING,    /* no worker has been given it */
    JOB_RUNNING,    /* workers load or compute it */
    JOB_PAUSED,     /* its store fails, as on a full disk; it is tried again every second */
    JOB_UNSERVABLE, /* every worker has refused it; they are asked again, and so is any new one */
    JOB_FINISHING,  /* all is stored, and results.pb is being written */
    JOB_STOPPING,   /* withdrawn, and making its last commit */

    /* The job has ended, and the dispatcher has let go of its store. */
    JOB_COMPLETE,
    JOB_WITHDRAWN,
    JOB_FAILED, /* workers keep crashing on it and finish nothing, or its folder was lost */
};

/* "waiting", "running", "paused", "unservable", "finishing", "stopping", "complete", ... */
const char *job_state_name(enum job_state state);
bool job_state_has_ended(enum job_state state);

struct job_options {
    int priority;            /* higher goes first; equals share the workers */
    size_t expected_workers; /* shares of a small job are kept for this many; 0 is 1 */
    bool writes_results;     /* results.pb is written before the job counts as complete */
    bool closes_store;       /* otherwise the store is the caller's again once the job has ended */
};

struct job_report {
    const char *id;
    const Sheaf__JobHeader *header; /* without totals */
    enum job_state state;
    /* Why it is paused, unservable (with the workers' reasons) or failed, or why a withdrawn job's
     * last commit failed. Otherwise ERROR_NONE, with an empty message. */
    struct error cause;
    int priority;
    struct totals totals; /* as of the last commit */
    size_t worker_count;
    double results_per_second; /* both over the last few seconds */
    double tokens_per_second;

    /* By clock_now_ns; 0 until it has happened. */
    uint64_t first_ready_ns; /* a worker had loaded the job */
    uint64_t last_commit_ns;
};

/* Workers */

enum worker_activity {
    ACTIVITY_IDLE,
    ACTIVITY_LOADING,
    ACTIVITY_WORKING,
    ACTIVITY_DRAINING,
};

/* "idle", "loading", "working" or "draining". */
const char *worker_activity_name(enum worker_activity activity);

/* Its strings are valid UTF-8, and never NULL. */
struct worker_report {
    peer_id peer;
    const char *name;
    const char *host;
    const char *backend; /* of the last job that it loaded; until then "native", which all have */
    const char *job_id;  /* empty when it has none */
    enum worker_activity activity;
    const char *idle_reason; /* a phrase for a person; empty unless it is idle */
    uint64_t items_held;
    uint64_t results; /* that were stored, since it joined */
    double results_per_second;
    double tokens_per_second;
    uint64_t silent_ms; /* since its last heartbeat */
};

/* Counters */

enum drop_reason {
    DROP_MALFORMED,
    DROP_OVERSIZED,
    DROP_WRONG_VERSION,
    DROP_FORBIDDEN, /* not one that the sender's role may send */
    DROP_STALE,     /* about a job that is not being served */
    DROP_REPEATED,  /* results that had all arrived before */
    DROP_OVERLOAD,  /* results for which there was no room; their worker sends them again */
    DROP_REASON_COUNT,
};

/* "malformed", "oversized", "wrong_version", "forbidden", "stale", "repeated" or "overload". */
const char *drop_reason_name(enum drop_reason reason);

/* Since the dispatcher was made, over all its jobs. Only the last can fall. */
struct dispatcher_counters {
    uint64_t messages_received;
    uint64_t bytes_received;
    uint64_t dropped[DROP_REASON_COUNT];
    uint64_t results_stored; /* committed, as are the next three */
    uint64_t results_failed;
    uint64_t prompt_tokens;
    uint64_t completion_tokens;
    uint64_t commits;
    uint64_t commit_failures;
    uint64_t commit_ns;
    uint64_t leases_granted;
    uint64_t workers_lost;
    uint64_t worker_crashes;
    uint64_t pending_bytes; /* of results that have arrived and are not yet committed */
};

/* The dispatcher */

/* Zero-initialised is the defaults, and any callback may be NULL. */
struct dispatcher_options {
    uint64_t lease_ms; /* how long a worker may be silent before its items go to others */
    uint64_t slice_ms; /* the least that a worker serves a job before an equal one has its turn */
    bool is_quiet;     /* it does not log workers that join or leave, nor a job that all refuse */

    /* A request from a peer that may send one. The envelope lasts for the call. Answer it, now or
     * later, with wire_send on the transport. */
    void (*on_request)(void *context, peer_id client, const Sheaf__Envelope *envelope);

    /* A job's state has changed. Once it has ended, it stays listed until dispatcher_forget_job. */
    void (*on_job_change)(void *context, const struct job_report *job);

    /* Asked to kill a worker that is stuck; its death is then reported as a crash. False when it is
     * not the caller's own, and then the worker is asked over the wire. */
    bool (*kill_worker)(void *context, peer_id worker);

    void *context;
};

struct dispatcher;

/* Borrows the transport, from which nothing else may receive. */
struct dispatcher *dispatcher_create(struct transport *transport,
                                     const struct dispatcher_options *options, struct error *error);

/* Withdraws every job, and waits for their last commits. No callback runs. Accepts NULL. */
void dispatcher_destroy(struct dispatcher *dispatcher);

/* As transport_wait, for as long as the dispatcher has nothing to do: at most about 0.1 s. */
void dispatcher_wait(struct dispatcher *dispatcher, struct pollfd *others, size_t other_count);

/* Handles the messages that have arrived, and whatever is due. */
void dispatcher_poll(struct dispatcher *dispatcher);

/* Serves a sealed store, which the caller must not touch until the job has ended. Its id is that of
 * its seal. A job of that id that has ended is forgotten; one that has not is an error. On failure
 * the store stays the caller's. */
bool dispatcher_add_job(struct dispatcher *dispatcher, struct store *store,
                        const struct job_options *options, struct error *error);

/* Does nothing to a job that is unknown. */
void dispatcher_set_priority(struct dispatcher *dispatcher, const char *job_id, int priority);

/* Stops serving a job. The results that have arrived are committed, and then it has ended. Does
 * nothing to a job that is unknown or has ended. */
void dispatcher_withdraw_job(struct dispatcher *dispatcher, const char *job_id);

/* Takes a job that has ended off the list. Does nothing to any other. */
void dispatcher_forget_job(struct dispatcher *dispatcher, const char *job_id);

/* Jobs are listed in the order they were added. */
size_t dispatcher_job_count(const struct dispatcher *dispatcher);
struct job_report dispatcher_job_at(const struct dispatcher *dispatcher, size_t position);
bool dispatcher_find_job(const struct dispatcher *dispatcher, const char *job_id,
                         struct job_report *out);

size_t dispatcher_worker_count(const struct dispatcher *dispatcher);
struct worker_report dispatcher_worker_at(const struct dispatcher *dispatcher, size_t position);

/* Has the workers of that name, or with NULL all of them, finish what they hold and leave. Returns
 * how many there are. */
size_t dispatcher_drain_worker(struct dispatcher *dispatcher, const char *name);

/* News from a supervisor in this process. Poll first, so that the worker's last results count. */
void dispatcher_worker_ended(struct dispatcher *dispatcher, peer_id worker, bool crashed);

struct dispatcher_counters dispatcher_counters(const struct dispatcher *dispatcher);
