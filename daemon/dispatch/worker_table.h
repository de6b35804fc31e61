/* The workers that are connected, whatever their job. The caller supplies the time.
 * Zero-initialised is empty. */
#pragma once

#include "base/error.h"
#include "base/number_map.h"
#include "daemon/coordinator/events.h"
#include "daemon/dispatch/flow_control.h"
#include "daemon/dispatch/rate.h"
#include "daemon/dispatch/worker_tags.h"
#include "wire.pb-c.h"

enum {
    WORKER_LABEL_BYTES = 256 /* longer names are cut */
};

struct active_job;

/* A job that a worker could not load. */
struct refusal {
    const struct active_job *job;
    struct error reason;
    uint32_t loads;    /* that have failed */
    uint64_t heard_ms; /* when the worker last said so */
    bool is_logged;
};

struct worker {
    peer_id peer;
    uint64_t heard_ms;

    /* As its last heartbeat had it. */
    char name[WORKER_LABEL_BYTES];
    char host[WORKER_LABEL_BYTES];
    char backend[WORKER_LABEL_BYTES];
    char version[WORKER_LABEL_BYTES];
    struct worker_tags tags;
    uint64_t slot;
    enum worker_phase phase;
    uint64_t capacity;
    uint64_t memory_bytes;
    bool is_leaving;
    bool is_draining;

    struct active_job *job;    /* the job that it has, or was told to load */
    struct active_job *target; /* the job that it should have */
    uint64_t outranked_ms;     /* since when its target has outranked its job; else 0 */
    uint64_t target_ms;        /* since when */
    bool owes_turn;            /* its target before that was an endless job */
    uint64_t overstay_ms;      /* and it went on with that job's items for so long */
    uint64_t phase_ms;         /* since when it has been in its phase */
    uint64_t slowest_load_ms;
    bool is_told_to_leave; /* since its last heartbeat */
    bool must_drain;
    bool is_set_aside; /* by some job, as was last logged */
    char *idle_reason; /* NULL unless it is idle */

    struct flow_account account;
    struct range_set batches; /* the numbers of those that are on their way to its job's store */

    struct refusal *refusals;
    size_t refusal_count;
    size_t refusal_capacity;

    uint64_t results;
    struct rate result_rate;
    struct rate token_rate;
};

/* `items` and `count` may be read directly. A worker keeps its address until it is removed. */
struct worker_table {
    struct worker **items;
    size_t count;
    size_t capacity;
    struct number_map positions; /* from 1 */
    struct number_map drained_slots;

    /* The workers that have ended since `ended_since_ms`, and in the period before that. */
    struct number_map ended;
    struct number_map ended_earlier;
    uint64_t ended_since_ms;
};

/* NULL if it is unknown. */
struct worker *worker_table_find(const struct worker_table *table, peer_id peer);
struct worker *worker_table_add(struct worker_table *table, peer_id peer);

/* The last worker takes its position. */
void worker_table_remove(struct worker_table *table, struct worker *worker);

/* An ended worker is remembered for a minute or more, so that late messages do not revive it. */
void worker_table_note_end(struct worker_table *table, peer_id peer, uint64_t now_ms);
bool worker_table_has_ended(const struct worker_table *table, peer_id peer);

void worker_table_free(struct worker_table *table);

/* Takes in what a heartbeat says of the worker itself. Its phase is that in `job`. */
void worker_read_heartbeat(struct worker *worker, const Sheaf__Heartbeat *heartbeat,
                           uint64_t now_ms);

/* Whether it was asked to drain, or does so by itself. */
bool worker_drains(const struct worker *worker);

/* NULL unless it has refused that job, and not loaded it since. */
const struct refusal *worker_find_refusal(const struct worker *worker,
                                          const struct active_job *job);
void worker_forget_refusal(struct worker *worker, const struct active_job *job);
