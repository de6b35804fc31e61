/* What a dispatcher's caller chooses, for each job and for all. */
#pragma once

#include "daemon/dispatch/report.h"
#include "daemon/dispatch/worker_tags.h"
#include "wire.pb-c.h"

struct job_options {
    /* These four decide which workers it gets, as daemon/dispatch/policy.h describes. */
    char owner[PEER_NAME_BYTES + 1];
    int priority;                   /* higher goes first; equals share the workers */
    int own_priority;               /* among its owner's jobs of that priority */
    struct worker_tags worker_tags; /* which a worker needs, to be given it */

    size_t expected_workers; /* shares of a small job are kept for this many; 0 is 1 */
    bool writes_results;     /* results.pb is written before the job counts as complete */
    bool closes_store;       /* otherwise the store is the caller's again once the job has ended */

    /* Its store gains items as direct requests arrive, and it is never complete. It has no
     * priority: see daemon/dispatch/request_policy.h. */
    bool is_endless;
};

/* Zero-initialised is the defaults, and any callback may be NULL. */
struct dispatcher_options {
    uint64_t lease_ms; /* how long a worker may be silent before its items go to others */
    uint64_t slice_ms; /* the least that a worker serves a job before an equal one has its turn */
    uint64_t stall_ms; /* how long a busy worker may make no progress before it is ended */
    uint64_t result_limit_bytes; /* for results that workers may send or that await a commit */
    bool is_quiet; /* it does not log workers that join or leave, nor a job that all refuse */

    /* A request from a peer that may send one. The envelope lasts for the call. Answer it, now or
     * later, with wire_send on the transport. */
    void (*on_request)(void *context, peer_id client, const Sheaf__Envelope *envelope);

    /* Whether a peer that its transport lets be a worker may be one. It is asked for each of such a
     * peer's messages, and fills `refusal` for the peer. Without it, all may. */
    bool (*admits_worker)(void *context, peer_id peer, struct error *refusal);

    /* A job's state has changed. Once it has ended, it stays listed until dispatcher_forget_job. */
    void (*on_job_change)(void *context, const struct job_report *job);

    /* Asked to kill a worker that is stuck; its death is then reported as a crash. False when it is
     * not the caller's own, and then the worker is asked over the wire. */
    bool (*kill_worker)(void *context, peer_id worker);

    /* A monotonic clock, in place of clock_now_ns. */
    uint64_t (*now_ns)(void *context);

    void *context;
};
