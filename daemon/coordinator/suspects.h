/* The items of crashed workers, which are bisected to find one that may be the cause.
 *
 * Each half runs by itself. If one crashes its worker too, it is halved in turn, and the other is
 * no longer suspected, so that it can run in a full batch. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/range_set.h"

struct suspect_half {
    uint64_t crash; /* numbered from 1; the two halves share it */
    struct range_set items;
};

/* The halves that wait, oldest first; none is empty. Zero-initialised is empty. */
struct suspects {
    struct suspect_half *halves;
    size_t count;
    size_t capacity;
    uint64_t crash_count;
};

void suspects_free(struct suspects *suspects);

void suspects_add_crash(struct suspects *suspects, const struct range_set *items);

/* Takes the oldest half, of which there must be one. The caller frees its items. */
struct suspect_half suspects_take(struct suspects *suspects);

/* Takes the items that still wait from that crash, for the caller to free. */
struct range_set suspects_take_rest(struct suspects *suspects, uint64_t crash);

/* True if the item was waiting here. */
bool suspects_remove(struct suspects *suspects, uint64_t item);
