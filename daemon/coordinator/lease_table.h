/* The workers that a coordinator knows, and the leases that they hold. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/number_map.h"
#include "base/range_set.h"
#include "daemon/coordinator/coordinator.h"

struct lease {
    uint64_t id;
    uint64_t granted_ms;
    bool alone;             /* its worker is given nothing else meanwhile */
    struct range_set items; /* those still unfinished; never empty */
};

/* A finished item that a member runs again, to show that it works. */
struct control {
    uint64_t lease; /* 0 for none */
    uint64_t item;
    uint64_t granted_ms;
};

struct member {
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
    uint64_t held;        /* the items of all its leases */
    struct range stretch; /* from which it is granted next */

    /* With either of these, it is given nothing else. */
    uint64_t suspects_crash; /* of which its items are suspected; 0 for none */
    struct control control;
};

/* Zero-initialised is empty. Adding or removing a member moves the others, and so with leases. */
struct lease_table {
    struct member *members;
    size_t count;
    size_t capacity;
    struct number_map positions; /* of each member, from 1 */

    /* By item: the member that holds it, and a second one that runs a copy. */
    struct number_map holders;
    struct number_map copiers;
};

void lease_table_free(struct lease_table *lease_table);

/* NULL for a stranger. */
struct member *lease_table_find(const struct lease_table *lease_table, peer_id id);

/* Finds the member, or adds it as idle. */
struct member *lease_table_enlist(struct lease_table *lease_table, peer_id id);

/* The last member takes the place of this one, which must hold no lease. */
void lease_table_remove(struct lease_table *lease_table, struct member *member);

/* No item may be the member's already, or have a copy. */
void lease_table_add_lease(struct lease_table *lease_table, struct member *member,
                           struct lease lease, struct range items);

/* Ends a lease, and returns its unfinished items for the caller to free. The last lease takes its
 * place. */
struct range_set lease_table_end_lease(struct lease_table *lease_table, struct member *member,
                                       size_t position);

/* Takes an item out of the member's lease that has it; false if none has. */
bool lease_table_release(struct lease_table *lease_table, struct member *member, uint64_t item);

/* One of the members that hold the item; NULL if none does. */
struct member *lease_table_holder(const struct lease_table *lease_table, uint64_t item);

bool lease_table_has_copy(const struct lease_table *lease_table, uint64_t item);

bool member_runs_alone(const struct member *member);

/* Whether it can be counted on for more work, now or once it has loaded the job. */
bool member_is_serving(const struct member *member);

/* Whether it is serving, has loaded the job, and is neither set aside nor running a control. */
bool member_takes_work(const struct member *member);
