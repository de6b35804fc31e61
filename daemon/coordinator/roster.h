/* The workers that a coordinator knows, and the leases that they hold. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/range_set.h"
#include "daemon/coordinator/coordinator.h"

struct lease {
    uint64_t id;
    uint64_t granted_ms;
    bool alone;             /* its worker is given nothing else meanwhile */
    struct range_set items; /* those still unfinished; never empty */
};

struct member {
    peer_id id;
    enum worker_phase phase;
    bool has_ended; /* it is remembered for a while, so that late messages do not revive it */
    uint64_t capacity;
    uint64_t memory_bytes;

    uint64_t heard_ms;
    uint64_t progress;
    uint64_t progress_ms; /* when it last made progress, or had nothing to do */

    struct lease *leases;
    size_t lease_count;
    size_t lease_capacity;
    uint64_t held; /* the items of all its leases */
};

/* Zero-initialised is empty. Adding or removing a member moves the others, and so with leases. */
struct roster {
    struct member *members;
    size_t count;
    size_t capacity;
};

void roster_free(struct roster *roster);

/* NULL for a stranger. */
struct member *roster_find(const struct roster *roster, peer_id id);

/* Finds the member, or adds it as idle. */
struct member *roster_enlist(struct roster *roster, peer_id id);

/* The last member takes the place of this one, which must hold no lease. */
void roster_remove(struct roster *roster, struct member *member);

void member_add_lease(struct member *member, uint64_t id, struct range items, bool alone,
                      uint64_t now_ms);

/* Ends a lease, and returns its unfinished items for the caller to free. The last lease takes its
 * place. */
struct range_set member_end_lease(struct member *member, size_t position);

/* Takes an item out of the lease that has it; false if none has. */
bool member_release(struct member *member, uint64_t item);

bool member_runs_alone(const struct member *member);
