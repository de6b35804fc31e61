/* The workers that are connected, whatever their job. The caller supplies the time.
 * Zero-initialised is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/number_map.h"
#include "base/range_set.h"
#include "daemon/coordinator/coordinator.h"
#include "daemon/dispatch/rate.h"
#include "wire.pb-c.h"

enum {
    WORKER_LABEL_BYTES = 256 /* longer names are cut */
};

struct session;

struct refusal {
    const struct session *session;
    struct error reason;
    uint32_t loads;    /* that ended in it */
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
    uint64_t slot;
    enum worker_phase phase;
    uint64_t memory_bytes;
    bool is_leaving;
    bool is_draining;

    struct session *session; /* the job that it has, or was told to load */
    struct session *target;  /* the job that it should have */
    uint64_t phase_ms;       /* since when it has been in its phase */
    uint64_t slowest_load_ms;
    bool is_told_to_leave; /* since its last heartbeat */
    bool must_drain;
    bool is_set_aside; /* by some job, as was last logged */
    char *idle_reason; /* NULL unless it is idle */

    /* Of its session. */
    struct range_set items; /* granted, and not yet heard of */
    uint64_t granted_ms;
    struct range_set batches; /* on their way to the store */

    struct refusal *refusals;
    size_t refusal_count;
    size_t refusal_capacity;

    uint64_t results;
    struct rate result_rate;
    struct rate token_rate;
};

struct departure {
    peer_id peer;
    uint64_t ended_ms;
};

/* `workers` and `count` may be read directly. A worker keeps its address until it is removed. */
struct registry {
    struct worker **workers;
    size_t count;
    size_t capacity;
    struct number_map positions; /* from 1 */

    struct departure *departures; /* oldest first */
    size_t departure_count;
    size_t departure_capacity;
};

/* NULL for a stranger. */
struct worker *registry_find(const struct registry *registry, peer_id peer);
struct worker *registry_add(struct registry *registry, peer_id peer);

/* The last worker takes its position. */
void registry_remove(struct registry *registry, struct worker *worker);

/* An end is remembered for a minute or more, so that late messages bring no worker back. */
void registry_note_end(struct registry *registry, peer_id peer, uint64_t now_ms);
bool registry_has_ended(const struct registry *registry, peer_id peer);

void registry_free(struct registry *registry);

/* Takes in what a heartbeat says of the worker itself. Its phase is that in `session`. */
void worker_hear(struct worker *worker, const Sheaf__Heartbeat *heartbeat, uint64_t now_ms);

/* NULL unless it has refused that job, and not loaded it since. */
const struct refusal *worker_find_refusal(const struct worker *worker,
                                          const struct session *session);
void worker_forget_refusal(struct worker *worker, const struct session *session);
