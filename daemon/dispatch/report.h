/* What a dispatcher tells its caller about jobs, workers and messages. */
#pragma once

#include "daemon/dispatch/worker_tags.h"
#include "store/store.h"
#include "transport/transport.h"

/* Jobs */

enum job_state {
    JOB_WAITING,    /* no worker has been given it */
    JOB_RUNNING,    /* workers load or compute it */
    JOB_PAUSED,     /* its store fails, as on a full disk; it is tried again every second */
    JOB_UNSERVABLE, /* every worker lacks its tags or has refused it; they are asked again */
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

    /* By the dispatcher's clock; 0 until it has happened. */
    uint64_t first_ready_ns; /* a worker had loaded the job */
    uint64_t last_commit_ns;
};

/* The workers that there are for an endless job. */
struct job_supply {
    size_t able_workers; /* that serve it or could, as far as is known */
    uint64_t capacity;   /* how many items those that have loaded it run at once */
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
    const char *backend;   /* of the last job that it loaded; until then "native", which all have */
    const char *version;   /* of Sheaf; empty if it does not say */
    uint64_t memory_bytes; /* that it may use */
    const struct worker_tags *tags;
    const char *job_id; /* empty when it has none */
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
struct dispatch_counters {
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
