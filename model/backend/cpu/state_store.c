#include "model/backend/cpu/state_store.h"

#include <stdlib.h>

#include "base/memory.h"

bool state_store_open(struct backend *backend, size_t state_bytes, size_t count,
                      struct error *error)
{
    struct state_store *store = memory_allocate(1, sizeof *store);
    cpu_of(backend)->states = store;

    store->state_bytes = state_bytes;
    store->mapped_bytes = count * state_bytes;
    store->states = memory_map(store->mapped_bytes, error);
    return store->states != NULL;
}

void state_store_close(struct state_store *store)
{
    if (store != NULL) {
        memory_unmap(store->states, store->mapped_bytes);
        free(store->chains);
        free(store->links);
        free(store);
    }
}

void state_store_discard(struct backend *backend, block_id state)
{
    const struct state_store *store = cpu_of(backend)->states;
    memory_discard(store->states, state * store->state_bytes, store->state_bytes);
}

/* The last earlier run that writes what this one reads, or this one if there is none. */
static size_t find_writer(const struct pass *pass, size_t run)
{
    for (size_t earlier = run; earlier > 0; earlier--) {
        if (pass->state_runs[earlier - 1].to == pass->state_runs[run].from) {
            return earlier - 1;
        }
    }
    return run;
}

void state_store_find_chains(struct state_store *store, const struct pass *pass)
{
    size_t count = pass->state_run_count;
    store->links = memory_grow(store->links, &store->link_capacity, count, sizeof *store->links);
    store->chains =
        memory_grow(store->chains, &store->chain_capacity, count, sizeof *store->chains);
    store->chain_count = 0;

    for (size_t run = 0; run < count; run++) {
        size_t writer = find_writer(pass, run);
        size_t chain = writer == run ? store->chain_count++ : store->links[writer].chain;
        if (writer == run) {
            store->chains[chain].first = run;
        } else {
            store->links[store->chains[chain].last].next = run;
        }
        store->chains[chain].last = run;
        store->links[run] = (struct run_link){.chain = chain, .next = count};
    }
}
