/* The items that wait for a worker, and what happened to those that were tried before. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/number_map.h"
#include "base/range_set.h"
#include "daemon/coordinator/suspects.h"

/* A waiting item is in exactly one of the first four. Zero-initialised is empty. */
struct backlog {
    struct range_set ordinary;
    struct suspects suspects;
    struct range_set oversized; /* each for a worker with its `needed_bytes` */
    struct range_set isolated;  /* each crashed a worker by itself; it stays here while it runs */

    /* By item, for those that are unfinished, waiting or not. */
    struct number_map attempts; /* how many tries ended without a result */
    struct number_map crashes;
    struct number_map needed_bytes; /* once a worker has found it too big */

    /* Bounds on `needed_bytes`, which make most searches unnecessary. Both are 0 at first. */
    uint64_t least_needed_bytes;
    uint64_t most_needed_bytes;
};

void backlog_free(struct backlog *backlog);

/* Queues an item in the set that fits its history of crashes and lack of memory. */
void backlog_add(struct backlog *backlog, uint64_t item);

/* The items that still wait as suspects of that crash become ordinary. */
void backlog_clear_suspects(struct backlog *backlog, uint64_t crash);

/* Each of these counts an attempt. */
void backlog_note_loss(struct backlog *backlog, uint64_t item);
void backlog_note_too_big(struct backlog *backlog, uint64_t item, uint64_t needed_bytes);
void backlog_note_crash(struct backlog *backlog, uint64_t item);

/* Whether the item has neither been in a crash nor proved too big. */
bool backlog_is_harmless(const struct backlog *backlog, uint64_t item);

/* Finds the first oversized item that needs between `least_bytes` and `most_bytes`. */
bool backlog_find_oversized(const struct backlog *backlog, uint64_t least_bytes,
                            uint64_t most_bytes, uint64_t *item);

/* Forgets a finished item; true if it was waiting. */
bool backlog_forget(struct backlog *backlog, uint64_t item);
