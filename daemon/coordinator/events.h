/* What goes into a coordinator and what comes out: its options, events and effects. */
#pragma once

#include "base/range_set.h"
#include "transport/transport.h"

enum {
    /* The longest that the caller may go without a tick. Of a longer gap between two events, only
     * this much counts, so that the coordinator's own stalls are not held against its workers. */
    COORDINATOR_TICK_MS = 250,
    COORDINATOR_COMMIT_MS = 1000,

    COORDINATOR_STALL_MS = 15 * 60 * 1000, /* the default of `stall_ms` */
};

enum worker_phase {
    WORKER_IDLE, /* it has no job, or another one */
    WORKER_LOADING,
    WORKER_READY,
    WORKER_REFUSED,
};

struct heartbeat {
    uint64_t slot; /* the same for the workers that replace this one */
    enum worker_phase phase;
    uint64_t capacity;
    uint64_t memory_bytes;
    uint64_t progress;
    const uint64_t *leases;
    size_t lease_count;

    bool is_leaving; /* it is granted nothing more */
    const uint64_t *returned;
    size_t returned_count;
};

enum event_kind {
    EVENT_TICK,           /* time has passed, or a burst of events is over: hand out work */
    EVENT_HEARTBEAT,      /* worker, heartbeat */
    EVENT_ITEM_ARRIVED,   /* worker, item: it was awaited, and is now on its way to the store */
    EVENT_ITEM_STORED,    /* worker, item: the store has its results, maybe not yet committed */
    EVENT_ITEM_TOO_BIG,   /* worker, item, needed_bytes */
    EVENT_BATCH_RECEIVED, /* worker, batch: follows the events of the batch's items */
    EVENT_COMMIT_WANTED,  /* commit at the next tick, due or not: results are piling up */
    EVENT_COMMITTED,    /* see EFFECT_COMMIT; with none under way, all that was stored is durable */
    EVENT_GRANT_CUT,    /* worker, lease, item: the shard that was sent ends before `item` */
    EVENT_WORKER_MOVED, /* worker: its heartbeat no longer names this job; it may come back */
    EVENT_WORKER_LEFT,  /* worker: it has ended, through no fault of its items */
    EVENT_WORKER_CRASHED, /* worker: its supervisor saw it die */
    EVENT_SURVEY,    /* memory_bytes: of the largest worker that could take the job, busy or not */
    EVENT_SLOT_SEEN, /* slot: its worker could take the job, though it may have another now */

    /* Only for an endless job. */
    EVENT_ITEMS_ADDED,  /* item: the job now has all the items before this one */
    EVENT_ITEM_DROPPED, /* item: nobody wants its results any more */
};

struct event {
    enum event_kind kind;
    peer_id worker;
    struct heartbeat heartbeat;
    uint64_t item;
    uint64_t needed_bytes;
    uint64_t memory_bytes;
    uint64_t batch;
    uint64_t lease;
    uint64_t slot;
};

enum effect_kind {
    EFFECT_LOAD,     /* worker: tell it to load the job */
    EFFECT_GRANT,    /* worker, lease, items, alone: send it that shard, finished or not */
    EFFECT_WITHDRAW, /* worker, items: another has finished them, or they were dropped */

    /* Commit the results of all earlier events, and the failures of all earlier effects. Try until
     * it succeeds, and then answer with EVENT_COMMITTED. One is under way at a time, and what is
     * stored meanwhile waits for the next. */
    EFFECT_COMMIT,

    EFFECT_ACKNOWLEDGE,    /* worker, batch */
    EFFECT_FAIL_TOO_BIG,   /* items (one), needed_bytes, attempts: store its failure */
    EFFECT_FAIL_CRASHING,  /* items (one), attempts: store its failure */
    EFFECT_WORKER_STALLED, /* worker: send it `abort`, or have its supervisor kill it */
    EFFECT_GIVE_UP,        /* workers keep crashing, and nothing gets done */
};

struct effect {
    enum effect_kind kind;
    peer_id worker;
    uint64_t lease;
    struct range items;
    bool alone;
    uint64_t batch;
    uint64_t needed_bytes;
    uint32_t attempts;
};

/* Each may be 0, for its default. */
struct coordinator_options {
    /* The job gains items while it runs, and is never done. So nothing is left until its end: items
     * that must run alone do so at once. It needs a `good_item`, which stays its control. */
    bool is_endless;

    /* For a while, work is reserved for this many workers, so that the first to be ready does not
     * take all of a small job. */
    size_t expected_workers;

    /* The items of one row, or none. Grants end where rows of that size would, when they can, so
     * that one worker computes a prompt for all of its points. */
    struct range typical_row;

    /* An item that has succeeded, or none. A worker that keeps crashing runs it again as a control,
     * to show whether the host is at fault. */
    struct range good_item;

    /* Leases are numbered from here. Draw it at random, so that workers that outlive a coordinator
     * do not seem to hold the leases of the next. */
    uint64_t first_lease;

    /* How long a silent worker keeps its leases. A grant is lost when heartbeats do not list it
     * after two thirds of this, and its items may be duplicated after one third. */
    uint64_t lease_ms;
    uint64_t stall_ms; /* how long a busy worker may make no progress */
};
