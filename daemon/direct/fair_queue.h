/* The pending requests to one model, by owner: how many there may be, and whose item starts next.
 * It does not own them. Nothing here does I/O. Not thread-safe. Zero-initialised is empty. */
#pragma once

#include "daemon/direct/request.h"

enum {
    DIRECT_OWNER_MAX_REQUESTS = 256,
    DIRECT_MAX_REQUESTS = 1024,
};

struct fair_queue {
    LIST_HEAD(, direct_owner) owners; /* those with a pending request */
    size_t request_count;
    size_t bytes;
    uint64_t running_count; /* items that have started and not finished */
    uint64_t turn;
};

/* False when the owner, or everyone, has too much pending. */
bool fair_queue_add(struct fair_queue *queue, struct direct_request *request, const char *owner,
                    struct error *error);

/* Those of its items that have started must have stopped. */
void fair_queue_remove(struct fair_queue *queue, struct direct_request *request);

/* Counts more bytes for a request, or fails as fair_queue_add does. */
bool fair_queue_charge(struct fair_queue *queue, struct direct_request *request, size_t bytes,
                       struct error *error);

/* The next item of the owner who has the fewest running. NULL when none waits, or when workers that
 * run `capacity` items at once have no room for it. */
struct direct_item *fair_queue_start(struct fair_queue *queue, uint64_t capacity);
void fair_queue_stop(struct fair_queue *queue, const struct direct_item *item);

/* All `request_count` of them, in an array to free(). */
struct direct_request **fair_queue_list(const struct fair_queue *queue);
