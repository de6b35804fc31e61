/* The workers that a coordinator knows, and the leases that they hold. */
#pragma once

#include "base/number_map.h"
#include "base/range_set.h"
#include "daemon/coordinator/events.h"

struct lease {
    uint64_t id;
    uint64_t granted_ms;
    bool alone;             /* its worker is given nothing else meanwhile */
    struct range_set items; /* those still unfinished; never empty */
};

/* A finished item that a holder runs again, to show that it works. */
struct control {
    uint64_t lease; /* 0 for none */
    uint64_t item;
    uint64_t granted_ms;
    bool has_arrived;
};

/* One worker, as this job knows it. It may hold no lease. */
struct lease_holder {
    peer_id id;
    uint64_t slot;
    enum worker_phase phase;
    bool has_ended; /* it is remembered for a while, so that late messages do not revive it */
    bool is_leaving;
    bool is_set_aside;
    bool is_noted; /* it is among those to be offered work at the next tick */
    uint64_t capacity;
    uint64_t memory_bytes;

    uint64_t heard_ms;
    bool lists_leases; /* in its last heartbeat, be they current or not */
    uint64_t progress;
    uint64_t progress_ms; /* when it last made progress, or had nothing to do */
    uint64_t busy_ms;     /* when it last held an item, or was not ready */

    struct lease *leases;
    size_t lease_count;
    size_t lease_capacity;
    uint64_t held;               /* the items of all its leases */
    struct range_set arrived;    /* those of them whose results are on their way to the store */
    struct range affinity_range; /* from which it is granted next */

    /* With either of these, it is given nothing else. */
    uint64_t suspects_crash; /* the crash that its items are suspected of causing; 0 for none */
    struct control control;
};

/* Zero-initialised is empty. Adding or removing a holder or lease may move the others in memory. */
struct lease_table {
    struct lease_holder *holders;
    size_t count;
    size_t capacity;
    struct number_map positions; /* of each holder, from 1 */

    /* By item: the worker that holds it, and a second one that runs a copy. */
    struct number_map item_holders;
    struct number_map item_copiers;
};

void lease_table_free(struct lease_table *table);

/* NULL if it is unknown. */
struct lease_holder *lease_table_find(const struct lease_table *table, peer_id id);

/* Finds the holder, or adds it as idle. */
struct lease_holder *lease_table_find_or_add(struct lease_table *table, peer_id id);

/* The last holder takes the place of this one, which must hold no lease. */
void lease_table_remove(struct lease_table *table, struct lease_holder *holder);

/* No item may be the holder's already, or have a copy. */
void lease_table_add_lease(struct lease_table *table, struct lease_holder *holder,
                           struct lease lease, struct range items);

/* Ends a lease, and returns its unfinished items for the caller to free. The last lease takes its
 * place. */
struct range_set lease_table_end_lease(struct lease_table *table, struct lease_holder *holder,
                                       size_t position);

/* Takes an item out of the holder's lease that has it; false if none has. */
bool lease_table_release(struct lease_table *table, struct lease_holder *holder, uint64_t item);

/* One of the workers that hold the item; NULL if none does. */
struct lease_holder *lease_table_holder(const struct lease_table *table, uint64_t item);

bool lease_table_has_copy(const struct lease_table *table, uint64_t item);
bool lease_table_holds(const struct lease_table *table, peer_id id, uint64_t item);

bool lease_holder_runs_alone(const struct lease_holder *holder);

/* Whether it can be counted on for more work, now or once it has loaded the job. */
bool lease_holder_is_serving(const struct lease_holder *holder);

/* Whether it is serving, has loaded the job, and is neither set aside nor running a control. */
bool lease_holder_takes_work(const struct lease_holder *holder);
