/* The recurrent states on the CPU, and the order in which a pass's runs may work on them. Two of
 * these are operations of backend.h. */
#pragma once

#include "model/backend/cpu/state.h"

/* A chain is a run that needs no other, and after it all those that do need it, in order. Different
 * chains may be computed at once. */
struct run_link {
    size_t chain;
    size_t next; /* the number of runs, at the end of the chain */
};

struct run_chain {
    size_t first;
    size_t last;
};

struct state_store {
    char *states;
    size_t state_bytes;
    size_t mapped_bytes;

    /* Of the pass under way. */
    struct run_link *links; /* one for each run */
    size_t link_capacity;
    struct run_chain *chains;
    size_t chain_count;
    size_t chain_capacity;
};

bool state_store_open(struct backend *backend, size_t state_bytes, size_t count,
                      struct error *error);

/* Accepts NULL. */
void state_store_close(struct state_store *store);

void state_store_discard(struct backend *backend, block_id state);

void state_store_find_chains(struct state_store *store, const struct pass *pass);

static inline float *state_store_floats(const struct state_store *store, block_id state)
{
    return (float *)(store->states + state * store->state_bytes);
}
