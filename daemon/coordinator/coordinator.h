/* One job's coordinator: which worker holds which items, and what to do when one fails.
 *
 * It is a state machine without I/O. Events and the time go in, and effects come out for the caller
 * to perform. It knows items only by number. Events that stem from messages may be lost, late or
 * repeated; since work done twice gives the same results, the worst outcome is wasted work.
 * Not thread-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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
    EFFECT_WITHDRAW, /* worker, items: another worker has finished them */

    /* Commit the results of all earlier events, and the failures of all earlier effects. Try until
     * it succeeds, and then answer with EVENT_COMMITTED. One is under way at a time, and what is
     * stored meanwhile waits for the next. */
    EFFECT_COMMIT,

    EFFECT_ACKNOWLEDGE,    /* worker, batch */
    EFFECT_FAIL_TOO_BIG,   /* items (one), needed_bytes, attempts: store its failure */
    EFFECT_FAIL_CRASHING,  /* items (one), attempts: store its failure */
    EFFECT_WORKER_LOST,    /* worker: it fell silent, and its items go to others */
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

struct coordinator;

/* Each may be 0, for its default. */
struct coordinator_options {
    /* For a while, shares are kept for so many, so that the first to be ready does not take all of
     * a small job. */
    size_t expected_workers;

    /* The items of one row, or none. Grants end where rows of that size would, when they can, so
     * that one worker computes a prompt for all of its points. */
    struct range typical_row;

    /* An item that has succeeded, or none. A worker in doubt runs it again, as a control. */
    struct range good_item;

    /* Leases are numbered from here. Draw it at random, so that workers that outlive a coordinator
     * do not seem to hold the leases of the next. */
    uint64_t first_lease;

    /* Without a heartbeat, until a worker is lost. A grant is lost when heartbeats do not list it
     * after two thirds of this, and its items may be duplicated after one third. */
    uint64_t lease_ms;
    uint64_t stall_ms; /* with work but no progress, until a worker is stuck */
};

/* The work is items [0, item_count) without those `finished`. */
struct coordinator *coordinator_create(uint64_t item_count, const struct range_set *finished,
                                       const struct coordinator_options *options);

/* Accepts NULL. */
void coordinator_destroy(struct coordinator *coordinator);

void coordinator_handle(struct coordinator *coordinator, const struct event *event,
                        uint64_t now_ms);

/* Takes the oldest effect; false when there is none. Take them all after each tick. */
bool coordinator_next_effect(struct coordinator *coordinator, struct effect *out);

/* Which attempt at an unfinished item is under way, from 1. */
uint32_t coordinator_attempt(const struct coordinator *coordinator, uint64_t item);

/* Whether any unfinished item is without a worker. */
bool coordinator_has_waiting_items(const struct coordinator *coordinator);

/* Whether one of them may fit in a worker with so much memory. */
bool coordinator_has_items_for(const struct coordinator *coordinator, uint64_t memory_bytes);

/* Whether all that is left has crashed a worker, and is being tried by the worker of another slot.
 */
bool coordinator_awaits_another(const struct coordinator *coordinator, uint64_t slot);

/* For how much longer the worker of a slot is set aside, for crashing more than others; or 0. */
uint64_t coordinator_set_aside_ms(const struct coordinator *coordinator, uint64_t slot);

/* Whether every item is stored and committed. */
bool coordinator_is_done(const struct coordinator *coordinator);
